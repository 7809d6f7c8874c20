#pragma once

#include <cstddef>
#include <vector>

#include "common/base/time.h"

namespace gapless::status_page {

// Joins the spans that are at most `distance` apart. They are in order of their starts.
void JoinWithin(Millis distance, std::vector<TimeRange>& spans);

// The union of any number of spans, in bounded memory.
class SpanSet {
 public:
  // Past this the nearest are joined, which may overstate the union and never hides a span.
  static constexpr size_t kMaxSpans = 256;

  void Add(TimeRange span);

  // Disjoint, and in order.
  const std::vector<TimeRange>& Spans();
  double Seconds();

 private:
  std::vector<TimeRange> spans_;
};

}  // namespace gapless::status_page
