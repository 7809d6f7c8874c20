#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/access/access.h"

namespace gapless::access {

// A stream may last for months, and its credential may be revoked meanwhile. A Permit keeps the
// proof that the stream showed, to authorize it again whenever the policy changes. Not thread-safe.
class Permit {
 public:
  static absl::StatusOr<Permit> Request(const Access& access, Proof proof, Right right);

  // The child that the permit is confined to. Empty if it covers every child.
  const std::string& only_child() const { return only_child_; }
  bool is_of_site() const { return SiteKeyHash(proof_.chain_pem).has_value(); }

  // Fails if the policy no longer grants this permit. Costs one atomic load unless the policy has
  // changed.
  absl::Status Review();

  // Tells whether the same proof has `right` too, over a given child. It is meant for a right that
  // a stream seldom needs: the work is done at the first call, and again after the policy changes.
  std::function<bool(std::string_view child)> CheckFor(Right right) const;

 private:
  Permit(const Access& access, Proof proof, Right right)
      : access_(&access), proof_(std::move(proof)), right_(right) {}

  const Access* access_;
  Proof proof_;
  Right right_;
  std::string only_child_;
  uint64_t generation_ = 0;
};

}  // namespace gapless::access
