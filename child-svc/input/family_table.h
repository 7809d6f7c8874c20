#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "child-svc/input/text_line.h"
#include "common/model/series_name.h"

namespace gapless::child {

// The TYPE and HELP lines of one body, by metric family.
class FamilyTable {
 public:
  // `comment` is of kind kHelp or kType.
  void Add(const Comment& comment);
  void Set(std::string_view family, Metadata metadata);

  // An estimate of the memory in use.
  size_t bytes() const { return bytes_; }

  // The metadata of the family that `metric` belongs to, or null. For example, `latency_sum`
  // belongs to the family `latency` if that is a histogram or a summary.
  const Metadata* Find(std::string_view metric) const;

 private:
  Metadata& FindOrAdd(std::string_view family);
  void SetHelp(Metadata& metadata, InternedString help);

  absl::flat_hash_map<std::string, Metadata> families_;
  size_t bytes_ = 0;
};

}  // namespace gapless::child
