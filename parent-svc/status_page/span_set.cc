#include "parent-svc/status_page/span_set.h"

#include <algorithm>
#include <utility>

namespace gapless::status_page {

void JoinWithin(Millis distance, std::vector<TimeRange>& spans) {
  for (const TimeRange span : std::exchange(spans, {})) {
    if (!spans.empty() && span.after - spans.back().before <= distance) {
      spans.back() = spans.back().Hull(span);
    } else {
      spans.push_back(span);
    }
  }
}

void SpanSet::Add(TimeRange span) {
  // The charts of a child mostly share their gaps.
  if (span.empty() || (!spans_.empty() && spans_.back().Contains(span))) return;
  spans_.push_back(span);
  if (spans_.size() >= 4 * kMaxSpans) Spans();
}

const std::vector<TimeRange>& SpanSet::Spans() {
  std::ranges::sort(spans_, {}, &TimeRange::after);
  JoinWithin(Millis(0), spans_);
  if (spans_.size() > kMaxSpans) {
    std::vector<Millis> holes(spans_.size() - 1);
    for (size_t i = 0; i < holes.size(); ++i) holes[i] = spans_[i + 1].after - spans_[i].before;
    const auto widest_joined = holes.end() - kMaxSpans;
    std::ranges::nth_element(holes, widest_joined);
    JoinWithin(*widest_joined, spans_);
  }
  return spans_;
}

double SpanSet::Seconds() {
  Millis total{0};
  for (const TimeRange span : Spans()) total += span.length();
  return std::chrono::duration<double>(total).count();
}

}  // namespace gapless::status_page
