#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selector.h"
#include "common/query/read_memory.h"
#include "common/store/part_cursor.h"

namespace gapless::query {

inline constexpr size_t kMaxSelectors = 64;

// Calls `compile` with the memory that its regular expressions may take, and charges for that.
// Nearly all are small, so a little is tried before kMaxRegexMemoryBytes.
absl::Status CompileCharged(Charge& charge,
                            const std::function<absl::Status(size_t regex_bytes)>& compile);

// Which samples a caller wants.
struct Query {
  absl::Status SetSelectors(std::span<const std::string> texts,
                            size_t regex_bytes = kMaxRegexMemoryBytes);
  absl::Status SetSelectors(std::span<const std::string> texts, Charge& charge);

  bool MatchesChild(std::string_view name) const;
  // The dimensions of a part of `child_name` that any selector chooses.
  DimensionMask Choose(std::string_view child_name, const store::Part& part) const;

  // Has each part of which it chooses any series. It points into the query.
  store::PartScope Parts() const { return {.child = child, .selectors = selectors}; }
  // Likewise, of those that hold samples in the range.
  store::PartScope PartsWithSamples() const;

  std::string child;                // Every child, when empty.
  std::vector<Selector> selectors;  // Every series, when empty.
  TimeRange range = kAllTime;
  std::function<bool(const Labels& chart)> chart_filter;  // A further condition, if set.
};

}  // namespace gapless::query
