#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/retention.h"
#include "common/store/store.h"
#include "common/verify/remote.h"

namespace gapless::verify {

inline constexpr size_t kMaxListedDifferences = 1000;

struct DifferenceCounts {
  uint64_t missing = 0;      // Only the source has them.
  uint64_t conflicting = 0;  // Both have them, with different values.
  uint64_t extra = 0;        // Only the copy has them.

  DifferenceCounts& operator+=(const DifferenceCounts& other);
  friend bool operator==(const DifferenceCounts&, const DifferenceCounts&) = default;
};

struct Difference {
  Labels chart;
  TimeRange range;
  DifferenceCounts counts;
};

// Part of the range asked for, in which nothing shows whether the copy is whole.
struct Uncompared {
  TimeRange range;
  std::string_view reason;
};

struct Comparison {
  // No sample is missing or conflicting, in all of a range that has a start. Without a start, the
  // range begins where both sides still keep their samples.
  bool is_identical = false;
  TimeRange range;       // What was compared.
  uint64_t samples = 0;  // The source's.
  DifferenceCounts total;
  std::vector<Difference> differences;
  std::vector<Uncompared> uncompared;
};

struct ComparisonScope {
  std::string child;
  std::string metric;  // Every one, when empty.
  TimeRange range = kAllTime;
};

struct ComparisonOptions {
  // Wants the ranges with missing samples again.
  bool repair = false;
  Retention retention;  // The copy's.
  std::function<bool()> is_cancelled = [] { return false; };
};

// Compares a copy with its source while both are written to, up to the newest sample of either side
// at the start. It leaves out what the source has removed, and what the copy's limits keep out.
// Copies that agree exchange one hash for each few hundred charts. Where they differ it narrows
// down by chart, by time, and to samples.
absl::StatusOr<Comparison> Compare(store::Store& store, Remote& remote,
                                   const ComparisonScope& scope, const ComparisonOptions& options);

}  // namespace gapless::verify
