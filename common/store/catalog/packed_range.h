#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/time.h"

namespace gapless::store {

// A TimeRange in 12 bytes. It keeps only what lies within kAllTime.
class PackedRange {
 public:
  explicit PackedRange(TimeRange range) {
    set_after(range.after);
    set_before(range.before);
  }

  TimeRange range() const {
    return {Join(after_high_, after_low_), Join(before_high_, before_low_)};
  }
  void set_after(Time time) { Split(time, after_high_, after_low_); }
  void set_before(Time time) { Split(time, before_high_, before_low_); }

 private:
  static_assert(ToUnixMillis(kAllTime.after) == 0 && ToUnixMillis(kAllTime.before) >> 48 == 0);

  static Time Join(uint16_t high, uint32_t low) {
    return FromUnixMillis(int64_t{high} << 32 | low);
  }
  static void Split(Time time, uint16_t& high, uint32_t& low) {
    const int64_t millis = ToUnixMillis(std::clamp(time, kAllTime.after, kAllTime.before));
    high = static_cast<uint16_t>(millis >> 32);
    low = static_cast<uint32_t>(millis);
  }

  uint32_t after_low_ = 0;
  uint32_t before_low_ = 0;
  uint16_t after_high_ = 0;
  uint16_t before_high_ = 0;
};

}  // namespace gapless::store
