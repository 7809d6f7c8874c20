#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "common/coverage/cadence.h"
#include "common/model/sample.h"

namespace gapless::status_page {

// The samples of one series in one step of time. Stale markers are not among them.
struct PlotStep {
  Time first;
  Time last;
  double last_value = 0;
  // Of the finite values. Without any, `low` is above `high`.
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  // The series is absent, stale or not finite somewhere since the step before, or within this one.
  bool is_broken = false;
  bool has_nan = false;
  bool has_positive_infinity = false;
  bool has_negative_infinity = false;
};

enum class PlotQuantity : uint8_t {
  kValue,
  // The change in a second since the sample before.
  kRate,
  // The same, but a fall means that the counter has restarted from 0.
  kCounterRate,
};

// Reduces a series to the extremes of each step. Steps begin at multiples of their length, so a
// plot holds still as its range moves.
class Downsampler {
 public:
  // Samples up to `after` only show the interval, and where the rate starts from.
  Downsampler(Time after, Millis step, PlotQuantity quantity = PlotQuantity::kValue)
      : after_(after), step_(step), quantity_(quantity) {}

  // For the results of a query, of which each step has one or none.
  static Downsampler OfEvaluated(Millis step) {
    Downsampler line(Time::min(), step);
    line.is_evaluated_ = true;
    return line;
  }

  // The next samples, in order of time.
  void Add(std::span<const Point> points);

  const std::vector<PlotStep>& steps() const { return steps_; }

 private:
  // Empty for a stale marker, and for a rate that has no finite sample to start from.
  std::optional<double> QuantityAt(Point point) const;
  void Record(Time time, double value, bool is_broken);

  const Time after_;
  const Millis step_;
  const PlotQuantity quantity_;
  bool is_evaluated_ = false;
  std::vector<PlotStep> steps_;
  Time next_step_;
  coverage::Cadence cadence_;
  Point previous_{.bits = kStaleMarkerBits};
  bool was_finite_ = false;  // The quantity at the previous sample.
};

}  // namespace gapless::status_page
