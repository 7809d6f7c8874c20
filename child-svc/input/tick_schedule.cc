#include "child-svc/input/tick_schedule.h"

#include "common/base/status.h"

namespace gapless::child {

TickSchedule::TickSchedule(Millis interval, Time now, std::optional<Time> newest_stored)
    : interval_(interval) {
  GAPLESS_CHECK(interval > Millis(0));
  if (newest_stored) highest_phase_ = PhaseOf(*newest_stored);
  if (newest_stored > now) ShiftPhase();
  next_ = TickAtOrBefore(now) + interval_;
}

std::optional<Time> TickSchedule::Poll(Time now) {
  if (now < next_) {
    // The clock has stepped back if the next tick is this far off. A smaller step is waited out.
    if (next_ - now > 2 * interval_) {
      ShiftPhase();
      next_ = TickAtOrBefore(now) + interval_;
    }
    return std::nullopt;
  }
  const Time stamp = TickAtOrBefore(now);
  const bool is_in_time = 2 * (now - stamp) <= interval_;
  skipped_ += (stamp - next_) / interval_ + (is_in_time ? 0 : 1);
  next_ = stamp + interval_;
  return is_in_time ? std::optional(stamp) : std::nullopt;
}

void TickSchedule::ShiftPhase() {
  ++highest_phase_;
  if (highest_phase_ % interval_ == phase_ % interval_) ++highest_phase_;
  next_ += (highest_phase_ - phase_) % interval_;
  phase_ = highest_phase_;
}

Millis TickSchedule::PhaseOf(Time time) const {
  return (time.time_since_epoch() % interval_ + interval_) % interval_;
}

}  // namespace gapless::child
