#pragma once

#include <algorithm>
#include <chrono>

#include "common/base/time.h"

namespace gapless::maintenance {

// The wall clock as far as retention trusts it. A jump forward may be a fault, or the end of a time
// without power: nothing tells them apart. So it is believed only once it has held for as long as
// the retention, when all that was written before it has expired anyway.
struct RetentionClock {
  // A jump up to this size is believed at once.
  static constexpr Millis kTolerance = std::chrono::minutes(10);

  // `elapsed` is monotonic time since the last call. Returns the time to expire by.
  Time Advance(Time wall_clock, Millis elapsed, Millis probation) {
    // It waits for a wall clock that has gone back.
    if (wall_clock > trusted) trusted = std::min(trusted + elapsed, wall_clock);
    const Millis ahead = wall_clock - trusted;
    if (ahead <= kTolerance) {
      *this = {.trusted = std::max(trusted, wall_clock)};
      return wall_clock;
    }
    doubted = lead == Millis(0) ? Millis(0) : doubted + elapsed;
    lead = lead == Millis(0) ? ahead : std::min(lead, ahead);
    if (doubted >= probation) *this = {.trusted = trusted + lead};
    return trusted;
  }

  Time trusted;
  // For how long the wall clock has been far ahead, and by how much at least.
  Millis doubted{0};
  Millis lead{0};
};

}  // namespace gapless::maintenance
