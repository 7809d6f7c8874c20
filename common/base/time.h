#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

namespace gapless {

using Millis = std::chrono::milliseconds;

// A point on the wall clock: the time of a sample.
using Time = std::chrono::sys_time<Millis>;

// A point on this process's monotonic clock.
using Instant = std::chrono::steady_clock::time_point;

constexpr Time FromUnixMillis(int64_t millis) { return Time(Millis(millis)); }
constexpr int64_t ToUnixMillis(Time time) { return time.time_since_epoch().count(); }

// A half-open span of time, (after, before].
struct TimeRange {
  Time after;
  Time before;

  // The smallest range that has samples at `first` and at `last`.
  static constexpr TimeRange Closed(Time first, Time last) { return {first - Millis(1), last}; }

  constexpr bool empty() const { return before <= after; }
  constexpr Millis length() const { return empty() ? Millis(0) : before - after; }
  constexpr Time first() const { return after + Millis(1); }
  constexpr bool Contains(Time time) const { return after < time && time <= before; }
  constexpr bool Contains(TimeRange other) const {
    return after <= other.after && other.before <= before;
  }
  constexpr bool Overlaps(TimeRange other) const { return !Intersect(other).empty(); }
  constexpr TimeRange Intersect(TimeRange other) const {
    return {std::max(after, other.after), std::min(before, other.before)};
  }
  // The smallest range that contains both. An empty range adds nothing.
  constexpr TimeRange Hull(TimeRange other) const {
    if (empty()) return other;
    if (other.empty()) return *this;
    return {std::min(after, other.after), std::max(before, other.before)};
  }

  friend bool operator==(const TimeRange&, const TimeRange&) = default;
};

// Every time that a sample may have. It ends in the year 4199, so sums of times cannot overflow.
inline constexpr TimeRange kAllTime{FromUnixMillis(0), FromUnixMillis(int64_t{1} << 46)};

// RFC 3339 in UTC, with milliseconds.
std::string FormatTime(Time time);

}  // namespace gapless
