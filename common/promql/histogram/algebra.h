#pragma once

#include <cstddef>
#include <optional>

#include "common/promql/histogram/float_histogram.h"
#include "common/promql/notes.h"

// Sums and differences of histograms. Where their buckets differ, the result has the finest that
// both can be brought to. Custom buckets and exponential ones have none in common.
namespace gapless::promql {

inline bool AreCompatible(const FloatHistogram& a, const FloatHistogram& b) {
  return a.is_custom() == b.is_custom();
}

// They must be compatible.
FloatHistogram Plus(const FloatHistogram& a, const FloatHistogram& b, Notes& notes);
FloatHistogram Minus(const FloatHistogram& a, const FloatHistogram& b, Notes& notes);

FloatHistogram WithSchemaUpTo(FloatHistogram histogram, int32_t schema);

// Whether their hints say that one was reset and the other not.
bool ResetsCollide(const FloatHistogram& a, const FloatHistogram& b);

// Whether the counts began anew between two samples of a series.
bool WasReset(const FloatHistogram& earlier, const FloatHistogram& later);

// As Sum and Mean are for floats.
class HistogramSum {
 public:
  void Add(const FloatHistogram& histogram, Notes& notes);

  // Nothing if they were not all compatible.
  std::optional<FloatHistogram> Total(Notes& notes) const { return DividedBy(1, notes); }
  std::optional<FloatHistogram> Average(Notes& notes) const { return DividedBy(count_, notes); }

  size_t bytes() const { return sum_.bytes() + lost_.bytes(); }

 private:
  std::optional<FloatHistogram> DividedBy(double divisor, Notes& notes) const;

  FloatHistogram sum_;
  FloatHistogram lost_;  // By rounding. It has the layout of `sum_`.
  double count_ = 0;
  double scale_ = 1;
  bool is_mixed_ = false;
  bool has_reset_ = false;
  bool has_continuation_ = false;
};

}  // namespace gapless::promql
