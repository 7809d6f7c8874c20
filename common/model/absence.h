#pragma once

#include <algorithm>
#include <chrono>

#include "common/base/time.h"

namespace gapless {

// An ephemeral child that falls silent may have ended, or only have lost its link. It has ended
// once it is overdue by this much, and nothing more is expected of it.
inline constexpr Millis kEphemeralPatience = std::chrono::hours(1);

// Each time is the epoch if it is not known.
struct Absence {
  Time last_contact;
  Time expected_by;  // Of a child with a schedule.
  Time heard_until;  // Stands in for the last contact of a child that came only from a sibling.
};

inline bool HasOutlastedPatience(const Absence& absence, Time now) {
  const Time left = absence.last_contact != Time() ? absence.last_contact : absence.heard_until;
  return left > Time() && now > std::max(left, absence.expected_by) + kEphemeralPatience;
}

}  // namespace gapless
