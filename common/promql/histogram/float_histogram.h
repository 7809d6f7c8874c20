#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "common/model/histogram.h"

namespace gapless::promql {

// A native histogram as queries calculate with it.
struct FloatHistogram {
  struct Bucket {
    int32_t index = 0;
    double count = 0;
  };
  // In rising order of index.
  using Side = std::vector<Bucket>;

  // A bucket with the values that it counts. It has the bound that is further from zero, and the
  // zero bucket has both. A custom bucket has its upper bound, and the first has both.
  struct Interval {
    double lower = 0;
    double upper = 0;
    double count = 0;
    bool has_lower = false;
    bool has_upper = false;
  };

  static FloatHistogram Of(const Histogram& stored);

  bool is_custom() const { return schema == kCustomBucketsSchema; }
  // The upper bound of the positive bucket with that index.
  double BoundOf(int64_t index) const;
  // The buckets that are not empty, from the lowest values up.
  std::vector<Interval> Intervals() const;

  // Drops the empty buckets.
  void Compact();
  void Multiply(double factor);
  void Divide(double divisor);

  // By their bits, and whatever their hints and empty buckets.
  bool Equals(const FloatHistogram& other) const;
  // As in {count:3, sum:2.5, (0.5,1]:3}.
  std::string ToText() const;
  // The memory that it takes, roughly.
  size_t bytes() const;

  ResetHint hint = ResetHint::kUnknown;
  int32_t schema = 0;
  double count = 0;
  double sum = 0;
  double zero_count = 0;
  double zero_threshold = 0;
  Side positive;
  Side negative;
  std::vector<double> custom_values;
};

}  // namespace gapless::promql
