#include "parent-svc/forward/span_list.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gapless::forward {
namespace {

Time EndOf(const Span& span) { return span.range.before; }

// The samples of a queued span count as set aside only if all of them were refused before.
bool AreAlike(const Span& a, const Span& b) {
  return a.state == b.state && a.since.has_value() == b.since.has_value() &&
         (a.state != Span::State::kQueued ||
          (a.is_live == b.is_live && a.is_pinned == b.is_pinned));
}

}  // namespace

Span Span::Within(TimeRange part) const {
  Span result = *this;
  result.range = range.Intersect(part);
  const double share = std::chrono::duration<double>(result.range.length()) / range.length();
  if (result.range != range) {
    result.samples = static_cast<uint64_t>(std::ceil(static_cast<double>(samples) * share));
  }
  return result;
}

const Span* SpanList::Before(Time time) const {
  const auto later = std::ranges::upper_bound(spans_, time, {}, EndOf);
  return later == spans_.begin() ? nullptr : &*(later - 1);
}

std::vector<Span> SpanList::Cut(TimeRange range) {
  const auto first = std::ranges::upper_bound(spans_, range.after, {}, EndOf);
  std::vector<Span> removed;
  std::vector<Span> kept;
  auto last = first;
  for (; last != spans_.end() && last->range.Overlaps(range); ++last) {
    removed.push_back(last->Within(range));
    for (const TimeRange side :
         {TimeRange{last->range.after, range.after}, TimeRange{range.before, last->range.before}}) {
      if (!side.empty()) kept.push_back(last->Within(side));
    }
  }
  spans_.insert(spans_.erase(first, last), kept.begin(), kept.end());
  return removed;
}

void SpanList::Put(Span span) {
  if (span.range.empty()) return;
  Cut(span.range);
  const auto place = std::ranges::upper_bound(spans_, span.range.after, {}, EndOf);
  const size_t index = place - spans_.begin();
  spans_.insert(place, std::move(span));
  const auto touches_next = [&](size_t i) {
    return i + 1 < spans_.size() && spans_[i].range.before == spans_[i + 1].range.after &&
           AreAlike(spans_[i], spans_[i + 1]);
  };
  if (touches_next(index)) JoinWithNext(index);
  if (index > 0 && touches_next(index - 1)) JoinWithNext(index - 1);
  while (spans_.size() > kMaxSpans) JoinNearest();
}

void SpanList::JoinWithNext(size_t index) {
  Span& span = spans_[index];
  Span& next = spans_[index + 1];
  span.range.before = next.range.before;
  // Of the open states, that which is sent first wins. Of the closed ones, the loss does.
  const bool is_open = span.state <= Span::State::kRefused;
  span.state = is_open ? std::min(span.state, next.state) : std::max(span.state, next.state);
  span.samples += next.samples;
  span.is_live = next.is_live;
  span.is_pinned |= next.is_pinned;
  if (!span.since ||
      (next.since && (is_open ? next.since < span.since : next.since > span.since))) {
    span.since = next.since;
  }
  if (!next.reason.empty()) span.reason = std::move(next.reason);
  spans_.erase(spans_.begin() + static_cast<ptrdiff_t>(index) + 1);
}

void SpanList::JoinNearest() {
  const auto cost = [&](size_t i) {
    return std::pair(!AreAlike(spans_[i], spans_[i + 1]),
                     spans_[i + 1].range.after - spans_[i].range.before);
  };
  size_t best = 0;
  for (size_t i = 1; i + 1 < spans_.size(); ++i) {
    if (cost(i) < cost(best)) best = i;
  }
  JoinWithNext(best);
}

}  // namespace gapless::forward
