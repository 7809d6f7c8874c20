#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"

namespace gapless {

// The most buckets of one histogram, on both sides together, and so the most spans and bounds.
inline constexpr size_t kMaxBuckets = 2048;

// The schema of a histogram whose bounds are its `custom_values`.
inline constexpr int32_t kCustomBucketsSchema = -53;
// The exponential schemas that Prometheus 3 works with. It reserves some more on each side.
inline constexpr int32_t kMinSchema = -4;
inline constexpr int32_t kMaxSchema = 8;

// Whether the counts have begun anew since the sample before. The numbers are remote write's.
enum class ResetHint : uint8_t { kUnknown = 0, kYes = 1, kNo = 2, kGauge = 3 };

// A run of buckets. `offset` counts from the end of the span before, or else from index 0.
struct BucketSpan {
  int32_t offset = 0;
  uint32_t length = 0;

  friend bool operator==(const BucketSpan&, const BucketSpan&) = default;
};

// The buckets on one side of zero.
struct Buckets {
  std::vector<BucketSpan> spans;
  std::vector<uint64_t> counts;  // Each bucket's own, and not the step from the one before.

  // The index of each of `counts`.
  std::vector<int64_t> Indexes() const;

  friend bool operator==(const Buckets&, const Buckets&) = default;
};

// One sample of a native histogram, as Prometheus defines it. With `is_float` each count holds the
// bits of a double. A series ends with the plain stale marker, and not with a Histogram.
struct Histogram {
  ResetHint reset_hint = ResetHint::kUnknown;
  bool is_float = false;
  int32_t schema = 0;
  uint64_t count = 0;
  uint64_t zero_count = 0;
  double sum = 0;
  double zero_threshold = 0;
  Buckets positive;
  Buckets negative;
  std::vector<double> custom_values;

  // The number that one of the counts stands for.
  double ValueOf(uint64_t a_count) const;

  // Fails on what Prometheus would refuse, and past kMaxBuckets.
  absl::Status Validate() const;

  // Merges neighbouring buckets into those of a lower exponential schema.
  void ReduceTo(int32_t lower_schema);
};

}  // namespace gapless
