#pragma once

#include <cstddef>

#include "common/model/coarse_spans.h"

namespace gapless::forward {

// Times at which any series of one child may have samples.
using Spans = IntervalMap<bool>;

// Past this, the nearest are joined, which may repeat samples and never drops one.
inline constexpr size_t kMaxSharedSpans = 64;

inline void Include(TimeRange range, Spans& spans) { AddCoarsely(range, spans, kMaxSharedSpans); }

inline void Include(const Spans& more, Spans& spans) {
  for (const auto& span : more) Include(span.range, spans);
}

}  // namespace gapless::forward
