#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "absl/container/btree_map.h"
#include "common/model/sample.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// Counts the series of one child that are active: the newest sample is recent, and is no stale
// marker. It goes by the samples' own times, so history and churn count for nothing, and a sender
// and its receiver come to the same figure. It knows the parts in memory, where the active stay.
class ActiveSeries {
 public:
  static constexpr Millis kWindow = std::chrono::minutes(15);

  // The series has `point`.
  void Note(Part& part, DimensionId dimension, Point point) {
    Dimension& series = part.dimensions_[dimension];
    const Mark mark = MarkOf(point.time) | (point.bits == kStaleMarkerBits ? kEnded : 0);
    if (mark != series.newest && (mark | kEnded) >= series.newest) Move(series, mark);
  }
  // These series of `part` have samples up to about `time`.
  void Presume(Part& part, DimensionMask series, Time time);
  void Remove(Part& part);

  size_t Count(Time now) const;

  static bool HasAny(const Part& part, Time now);

  // The series that had ended by the part's newest time.
  static DimensionMask EndedOf(const Part& part);

 private:
  // A time in periods of about a minute, doubled, plus kEnded for a stale marker. 0 is no sample.
  using Mark = uint32_t;
  static constexpr Mark kEnded = 1;

  static Mark MarkOf(Time time) { return static_cast<Mark>((ToUnixMillis(time) >> 16) + 1) << 1; }
  static bool IsCounted(Mark mark) { return mark != 0 && (mark & kEnded) == 0; }
  void Move(Dimension& series, Mark mark);

  absl::btree_map<Mark, size_t> counts_;  // Of the series by their marks, without the ended ones.
};

}  // namespace gapless::store
