#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/base/time.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// Counts a child's active series: those written in this period or in the one before.
class SeriesBudget {
 public:
  static constexpr auto kPeriod = std::chrono::minutes(10);

  void Advance(Instant now) {
    // Period 0 stands for a series that has not been written.
    const auto period = static_cast<uint32_t>(now.time_since_epoch() / kPeriod) + 2;
    if (period == period_) return;
    carried_ = period == period_ + 1 ? current_ : 0;
    current_ = 0;
    period_ = period;
  }

  size_t active() const { return current_ + carried_; }
  bool IsActive(const Dimension& series) const { return series.active_period + 1 >= period_; }

  void Count(Part& part, DimensionId dimension) {
    const uint32_t last = std::exchange(part.dimensions_[dimension].active_period, period_);
    current_ += last != period_ ? 1 : 0;
    carried_ -= last + 1 == period_ ? 1 : 0;
  }

 private:
  uint32_t period_ = 0;
  size_t current_ = 0;
  size_t carried_ = 0;  // Written in the period before, and not since.
};

}  // namespace gapless::store
