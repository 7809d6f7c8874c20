#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/promql/samples.h"
#include "common/promql/step_array.h"

namespace gapless::promql {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A float, or none, for which the stale marker stands.
class Number {
 public:
  Number() = default;
  // A change of sign can make a stale marker of another NaN.
  // NOLINTNEXTLINE(google-explicit-constructor)
  Number(double value) : bits_(ToBits(value) == kStaleMarkerBits ? kPlainNanBits : ToBits(value)) {}

  explicit operator bool() const { return bits_ != kStaleMarkerBits; }
  double operator*() const { return FromBits(bits_); }

 private:
  uint64_t bits_ = kStaleMarkerBits;
};

// A float, a histogram, or neither.
struct Value {
  explicit operator bool() const { return number || histogram; }

  Number number;
  HistogramPtr histogram;
};

// The values of one series at the steps of an evaluation. No step has both a float and a histogram.
struct Series {
  explicit Series(Budget& budget) : floats(budget), histograms(budget) {}
  Series(Labels series_labels, Budget& budget)
      : labels(std::move(series_labels)), floats(budget), histograms(budget) {}

  // A stretch that has every value.
  size_t begin_step() const {
    if (floats.empty() || histograms.empty()) {
      return floats.empty() ? histograms.begin_step() : floats.begin_step();
    }
    return std::min(floats.begin_step(), histograms.begin_step());
  }
  size_t end_step() const { return std::max(floats.end_step(), histograms.end_step()); }
  auto steps() const { return std::views::iota(begin_step(), end_step()); }

  Number FloatAt(size_t step) const { return floats.Covers(step) ? floats[step] : Number(); }
  const FloatHistogram* HistogramAt(size_t step) const {
    return histograms.Covers(step) ? histograms[step].get() : nullptr;
  }
  bool Has(size_t step) const { return FloatAt(step) || HistogramAt(step) != nullptr; }
  Value At(size_t step) const {
    return {FloatAt(step), histograms.Covers(step) ? histograms[step] : nullptr};
  }
  bool empty() const {
    return std::ranges::none_of(steps(), [&](size_t step) { return Has(step); });
  }

  // The step must have none yet.
  void Put(size_t step, Value value) {
    if (value.number) floats.At(step) = value.number;
    if (value.histogram) histograms.At(step) = std::move(value.histogram);
  }
  void Clear(size_t step) {
    if (floats.Covers(step)) floats[step] = {};
    if (histograms.Covers(step)) histograms[step] = nullptr;
  }
  void ClearHistograms() { histograms = StepArray<HistogramPtr>(floats.budget()); }

  Labels labels;
  StepArray<Number> floats;
  StepArray<HistogramPtr> histograms;
};

// Takes the series of an expression, one at a time. No two have the same labels.
using Sink = absl::FunctionRef<absl::Status(Series)>;

}  // namespace gapless::promql
