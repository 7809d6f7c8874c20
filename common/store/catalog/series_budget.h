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

  // A part's record has its period. Each run numbers them from elsewhere, since it counts afresh.
  void Advance(Instant now, RunId run) {
    // Period 0 stands for a part that has not been written.
    const auto period =
        static_cast<uint32_t>(now.time_since_epoch() / kPeriod + 2 + (Raw(run) >> 33));
    if (period == period_) return;
    carried_ = period == period_ + 1 ? current_ : 0;
    current_ = 0;
    period_ = period;
  }

  size_t active() const { return current_ + carried_; }
  bool IsActive(Series series) const {
    const WrittenSeries written = AsOfNow(series.part->written_);
    return ((written.now | written.earlier) & MaskOf(series.dimension)) != 0;
  }

  // Returns whether that changed the part.
  bool Count(Series series) {
    WrittenSeries& written = series.part->written_ = AsOfNow(series.part->written_);
    const DimensionMask bit = MaskOf(series.dimension);
    if ((written.now & bit) != 0) return false;
    written.now |= bit;
    ++current_;
    carried_ -= (written.earlier & bit) != 0 ? 1 : 0;
    return true;
  }

  static void Load(Part& part, WrittenSeries written) { part.written_ = written; }

 private:
  WrittenSeries AsOfNow(WrittenSeries written) const {
    if (written.period == period_) return written;
    return {.period = period_, .earlier = written.period + 1 == period_ ? written.now : 0};
  }

  uint32_t period_ = 0;
  size_t current_ = 0;
  size_t carried_ = 0;  // Written in the period before, and not since.
};

}  // namespace gapless::store
