#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "common/base/units.h"

namespace re2 {
class RE2;
}

namespace gapless {

// Rules that feed on each other could double a value each, so a text stops growing here. That is
// far more than a series may have, which therefore is refused rather than stored with a cut label.
inline constexpr size_t kMaxRelabelledBytes = size_t{1} << 20;

// By number. A group that took no part in the match has no data().
using Captures = absl::InlinedVector<std::string_view, 8>;

// A regular expression in Go's syntax that must match all of a text. A dot matches a newline too.
class Pattern {
 public:
  // The default has room for a list of many thousands of metric names.
  static absl::StatusOr<Pattern> Compile(const std::string& regex, size_t max_bytes = 32 * kMiB);

  // Fills all of `captures`. The fewer there are, the faster it is.
  bool Match(std::string_view text, std::span<std::string_view> captures = {}) const;

  // The numbers of the groups that `reference` stands for: a number, or a name.
  std::vector<size_t> GroupsOf(std::string_view reference) const;

 private:
  std::shared_ptr<const re2::RE2> regex_;  // None for "(.*)", which most rules have.
};

// A text with references to a pattern's groups, as Go's Regexp.Expand reads it: $1, ${1}, $name,
// ${name}, and $$ for a dollar. A name runs as far as it can, so $1x means ${1x}, which is empty.
class Template {
 public:
  Template(std::string_view text, const Pattern& pattern);

  size_t captures_needed() const { return captures_needed_; }

  // The result points into this template, into a capture or into `buffer`.
  std::string_view Expand(const Captures& captures, std::string& buffer) const;

 private:
  struct Piece {
    std::string literal;
    std::vector<size_t> groups;  // The first that took part is used.

    std::string_view TextFor(const Captures& captures) const;
  };

  void AddLiteral(std::string_view text);

  std::vector<Piece> pieces_;
  size_t captures_needed_ = 0;
};

}  // namespace gapless
