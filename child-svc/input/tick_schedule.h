#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/time.h"

namespace gapless::child {

// Decides when periodic work is due, and its "stamp": the time to give its samples. Stamps are
// multiples of the interval, plus a phase that starts at 0.
//
// After the wall clock steps back, the same stamps would come round again, and the store would
// refuse the new values as conflicts. So each such step adds 1 ms to the phase: at an interval of
// one second, 12:00:00.000 is then followed by 12:00:00.001 the second time round.
class TickSchedule {
 public:
  // `interval` is positive. `newest_stored` may be ahead of `now`.
  TickSchedule(Millis interval, Time now, std::optional<Time> newest_stored);

  // The stamp of the tick that is due at `now`, if any. A tick that is more than half an interval
  // late is skipped, since its stamp would misdate its values.
  std::optional<Time> Poll(Time now);

  // The ticks that were skipped since the last call.
  int64_t TakeSkipped() { return std::exchange(skipped_, 0); }

  // When to poll again. After a poll, that is at most two intervals away.
  Time next() const { return next_; }

  // Moves to a new phase. Call this if the store already had samples at the last stamp, which can
  // happen when the clock stepped back in an earlier run.
  void ShiftPhase();

 private:
  Millis PhaseOf(Time time) const;
  Time TickAtOrBefore(Time time) const { return time - PhaseOf(time - phase_); }

  Millis interval_;
  Millis phase_{0};
  Millis highest_phase_{0};  // Stored samples may have any phase up to this one.
  Time next_;
  int64_t skipped_ = 0;
};

}  // namespace gapless::child
