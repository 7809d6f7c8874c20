#pragma once

#include <algorithm>
#include <cstddef>

#include "common/model/ids.h"
#include "common/model/interval_map.h"

namespace gapless {

// Sets the revision of the last write to `range`, and joins spans until `max_spans` remain. So the
// marks above a revision cover all that was written after it, and may cover more.
inline void MarkWrite(IntervalMap<Revision>& marks, TimeRange range, Revision revision,
                      size_t max_spans) {
  marks.Set(range, revision);
  // A join overstates what came after a revision between the two writes, and the older they are,
  // the less likely it is that anyone asks.
  const auto cost = [&](const auto& a, const auto& b) {
    const uint64_t age = Raw(revision) - Raw(std::max(a.value, b.value));
    return static_cast<double>(a.range.Hull(b.range).length().count()) /
           static_cast<double>(age + 1);
  };
  marks.Coarsen(max_spans, cost, [](Revision a, Revision b) { return std::max(a, b); });
}

}  // namespace gapless
