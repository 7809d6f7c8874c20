#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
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
  uint64_t lost =
      0;  // A seal counts them, the source has removed them, and the copy lists the gap.

  DifferenceCounts& operator+=(const DifferenceCounts& other);
  friend bool operator==(const DifferenceCounts&, const DifferenceCounts&) = default;
};

struct Difference {
  Labels chart;
  TimeRange range;
  DifferenceCounts counts;
  bool is_by_seal = false;  // Then `chart` has a metric's name at most.
};

// A sample that the two sides do not have alike.
struct DifferingSample {
  uint64_t series = 0;  // Its hash.
  Time time;
  std::optional<uint64_t> ours;
  std::optional<uint64_t> theirs;
};

inline constexpr std::string_view kSourceHasNoSample =
    "the source has no sample there to compare with";
inline constexpr std::string_view kRemovedHere =
    "this parent's --retention or --max-disk has removed it";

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
  // Up to here the source, or the copy, has lost or removed samples.
  Time source_floor;
  Time own_floor;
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
  // If it is set, every difference is narrowed down to its samples. An error ends the comparison.
  std::function<absl::Status(const DifferingSample&)> take_sample;
};

// Contains all that the copy holds or lists. That shows that the child ran then, whatever the
// source has now.
TimeRange KnownExtentOf(const store::ChildStore& child);

// Compares a copy with its source while both are written to, up to the newest sample of either side
// at the start. It leaves out what the source has removed, and what the copy's limits keep out.
// Copies that agree exchange one hash for each few hundred charts. Where they differ it narrows
// down by chart, by time, and to samples.
absl::StatusOr<Comparison> Compare(store::Store& store, Remote& remote,
                                   const ComparisonScope& scope, const ComparisonOptions& options);

}  // namespace gapless::verify
