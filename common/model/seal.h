#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "common/base/time.h"
#include "common/model/fingerprint.h"
#include "common/model/ids.h"

namespace gapless {

// A seal lies within one day of UTC.
inline constexpr Millis kSealPeriod = std::chrono::days(1);

constexpr TimeRange SealPeriodOf(Time time) {
  const Time after = Time() + (time - Millis(1) - Time()) / kSealPeriod * kSealPeriod;
  return {after, after + kSealPeriod};
}

// Metric names are hashed into this many groups, which bounds a seal, and keeps names out of it.
inline constexpr uint32_t kSealGroups = 4096;
// Of the samples with their values, by group. A group without samples is left out.
using Tally = std::map<uint16_t, Fingerprint>;

// What a child had collected in a span, in its own words. It travels with the data and lasts as
// long, so that a copy can be verified without the child.
struct Seal {
  StoreId origin{};
  TimeRange span;
  // Of two for one origin and day, the later one counts.
  Time made;
  // Decisions::HashOfDeletions of the span, which the tally leaves out.
  uint64_t deletions = 0;
  std::vector<TimeRange> off;  // When the child was not running.
  Tally tally;

  friend bool operator==(const Seal&, const Seal&) = default;
};

}  // namespace gapless
