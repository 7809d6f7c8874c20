#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless {

// The names and values of a selector together. A dashboard's list of hosts can be long.
inline constexpr size_t kMaxSelectorBytes = size_t{64} * 1024;

// The values are those of remote read's LabelMatcher.Type.
enum class MatchOperator : uint8_t { kEqual = 0, kNotEqual = 1, kRegex = 2, kNotRegex = 3 };

struct Matcher {
  std::string name;
  MatchOperator op = MatchOperator::kEqual;
  std::string value;

  friend bool operator==(const Matcher&, const Matcher&) = default;
};

// Reads a PromQL series selector, such as name{a="b",c!~"d"}. It checks the syntax alone.
absl::StatusOr<std::vector<Matcher>> ParseMatchers(std::string_view selector);

}  // namespace gapless
