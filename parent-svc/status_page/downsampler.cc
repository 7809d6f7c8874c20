#include "parent-svc/status_page/downsampler.h"

#include <algorithm>
#include <cmath>

namespace gapless::status_page {

std::optional<double> Downsampler::QuantityAt(Point point) const {
  if (point.bits == kStaleMarkerBits) return std::nullopt;
  const double value = FromBits(point.bits);
  if (quantity_ == PlotQuantity::kValue || !std::isfinite(value)) return value;
  const double previous = FromBits(previous_.bits);
  if (!std::isfinite(previous)) return std::nullopt;
  const bool has_restarted = quantity_ == PlotQuantity::kCounterRate && value < previous;
  return (has_restarted ? value : value - previous) /
         std::chrono::duration<double>(point.time - previous_.time).count();
}

void Downsampler::Add(std::span<const Point> points) {
  for (size_t i = 0; i < points.size(); ++i) {
    const Point point = points[i];
    const bool follows_absence =
        is_evaluated_ ? point.time - previous_.time > step_ : cadence_.Take(points.subspan(i));
    const std::optional<double> value = QuantityAt(point);
    const bool is_finite = value && std::isfinite(*value);
    if (value && point.time > after_) {
      Record(point.time, *value, follows_absence || !was_finite_ || !is_finite);
    }
    previous_ = point;
    was_finite_ = is_finite;
  }
}

void Downsampler::Record(Time time, double value, bool is_broken) {
  if (time >= next_step_) {
    next_step_ = time - time.time_since_epoch() % step_ + step_;
    steps_.push_back({.first = time});
  }
  PlotStep& step = steps_.back();
  step.last = time;
  step.last_value = value;
  step.is_broken |= is_broken;
  if (std::isfinite(value)) {
    step.low = std::min(step.low, value);
    step.high = std::max(step.high, value);
  } else if (std::isnan(value)) {
    step.has_nan = true;
  } else {
    (value > 0 ? step.has_positive_infinity : step.has_negative_infinity) = true;
  }
}

}  // namespace gapless::status_page
