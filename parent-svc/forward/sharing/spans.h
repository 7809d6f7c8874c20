#pragma once

#include <cstddef>
#include <functional>

#include "common/model/interval_map.h"

namespace gapless::forward {

// Times at which any series of one child may have samples.
using Spans = IntervalMap<bool>;

// Past this, the nearest are joined, which may repeat samples and never drops one.
inline constexpr size_t kMaxSharedSpans = 64;

inline void JoinNearest(Spans& spans, size_t limit) {
  spans.Coarsen(
      limit, [](const auto& a, const auto& b) { return b.range.after - a.range.before; },
      std::logical_or());
}

inline void Include(TimeRange range, Spans& spans) {
  const Spans::Span* span = spans.At(range.before);
  if (span != nullptr && span->range.Contains(range)) return;
  spans.Set(range, true);
  JoinNearest(spans, kMaxSharedSpans);
}

inline void Include(const Spans& more, Spans& spans) {
  for (const auto& span : more) Include(span.range, spans);
}

}  // namespace gapless::forward
