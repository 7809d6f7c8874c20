#pragma once

#include <algorithm>
#include <chrono>

#include "common/base/time.h"

namespace gapless {

// An ephemeral child that falls silent may have ended, or only have lost its link. It has ended
// once it is overdue by this much, and nothing more is expected of it.
inline constexpr Millis kEphemeralPatience = std::chrono::hours(1);

// Either time is the epoch if it is not known. `expected_by` is that of a child with a schedule.
inline bool HasOutlastedPatience(Time last_contact, Time expected_by, Time now) {
  return last_contact != Time() && now > std::max(last_contact, expected_by) + kEphemeralPatience;
}

}  // namespace gapless
