#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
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
  const Time midnight = Time() + (time - Time()) / kSealPeriod * kSealPeriod;
  return TimeRange::Closed(midnight, midnight + kSealPeriod - Millis(1)).Intersect(kAllTime);
}

// Metric names are hashed into this many groups, which bounds a seal, and keeps names out of it.
inline constexpr uint32_t kSealGroups = 4096;
inline constexpr size_t kMaxOffSpansPerSeal = 256;

// Of the samples with their values, by group. A group without samples is left out.
using Tally = std::map<uint16_t, Fingerprint>;

// What a child had collected in a span, in its own words. It travels with the data and lasts as
// long, so that a copy can be verified without the child.
struct Seal {
  // Whether it takes the place of `old`, which has the same origin and day. Only a deletion makes a
  // day smaller. A child that was restored from a backup counts less, and must not undo the proof
  // of what it once had.
  bool Outdates(const Seal& old) const {
    if (made <= old.made) return false;
    if (deletions != old.deletions) return true;
    return span.Contains(old.span) && std::ranges::all_of(old.tally, [&](const auto& group) {
             const auto own = tally.find(group.first);
             return own != tally.end() && own->second.samples >= group.second.samples;
           });
  }

  StoreId origin{};
  TimeRange span;
  Time made;
  // Decisions::HashOfDeletions of the span, which the tally leaves out.
  uint64_t deletions = 0;
  std::vector<TimeRange> off;  // When the child was not running.
  Tally tally;
  // The child had already lost or removed some of the span, so a whole copy may have more.
  bool is_partial = false;

  friend bool operator==(const Seal&, const Seal&) = default;
};

}  // namespace gapless
