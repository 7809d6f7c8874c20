#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/time.h"

namespace gapless {

// Decides when periodic work is due, and the time with which to stamp it. Stamps are multiples of
// the interval plus a phase, which is 0 until the wall clock steps back. Each such step adds 1 ms,
// so that new stamps fall between the old ones.
class TickSchedule {
 public:
  // `interval` is positive. `newest_stored` may be ahead of `now`.
  TickSchedule(Millis interval, Time now, std::optional<Time> newest_stored);

  // The stamp of the tick that is due at `now`, if any. A tick that is more than half an interval
  // late is skipped, since its stamp would misdate its values.
  std::optional<Time> Poll(Time now);

  // The ticks that were skipped since the last call.
  int64_t TakeSkipped() { return std::exchange(skipped_, 0); }

  // When to poll again. After a poll, it is at most two intervals away.
  Time next() const { return next_; }

  // For a caller that finds the last stamp taken, as after clock steps in earlier runs.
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

}  // namespace gapless
