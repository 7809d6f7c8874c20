#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/time.h"

namespace gapless::promql {

// The evenly spaced times at which an expression is evaluated.
struct Steps {
  Time At(size_t index) const { return first + interval * static_cast<int64_t>(index); }
  Time last() const { return At(count - 1); }

  // The index of the first step at or after `time`, or `count` if there is none.
  size_t FirstFrom(Time time) const {
    if (time <= first) return 0;
    if (interval == Millis(0)) return count;
    return std::min<size_t>(count, (time - first + interval - Millis(1)) / interval);
  }

  Time first;
  Millis interval{0};  // With 0, all are at one time.
  size_t count = 1;
};

// The spans of time that a selector reads: one for each step.
struct Windows {
  TimeRange At(size_t index) const { return {ends.At(index) - width, ends.At(index)}; }
  TimeRange hull() const { return {ends.first - width, ends.last()}; }

  // What is left of `range` from the first time that lies in a window. Empty if none does.
  TimeRange FromFirstWithin(TimeRange range) const {
    const size_t index = ends.FirstFrom(range.first());
    if (index == ends.count) return {};
    return {std::max(range.after, At(index).after), range.before};
  }
  bool Overlaps(TimeRange range) const { return !FromFirstWithin(range).empty(); }

  Steps ends;
  Millis width{0};
  // Without it, a source may give 0 for any float but a stale marker.
  bool needs_values = true;
};

}  // namespace gapless::promql
