#pragma once

#include <cstddef>
#include <functional>

#include "common/model/interval_map.h"

// Sets of times whose size is bounded. They may come to hold too much, and never lose a time.
namespace gapless {

inline void JoinNearest(IntervalMap<bool>& spans, size_t limit) {
  spans.Coarsen(
      limit, [](const auto& a, const auto& b) { return b.range.after - a.range.before; },
      std::logical_or());
}

inline void AddCoarsely(TimeRange range, IntervalMap<bool>& spans, size_t limit) {
  const IntervalMap<bool>::Span* known = spans.At(range.before);
  if (range.empty() || (known != nullptr && known->range.Contains(range))) return;
  spans.Set(range, true);
  JoinNearest(spans, limit);
}

}  // namespace gapless
