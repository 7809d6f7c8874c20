#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "common/base/time.h"

namespace gapless::store {

// The latest spans that a part's writes have stepped over. When requests overtake each other, the
// late one falls into such a span, and needs no comparison with what is stored.
class EmptySpans {
 public:
  // Remote writers have two requests under way for each of their cores.
  static constexpr size_t kMaxSpans = 32;

  // `newest` is the part's newest time before the write.
  void NoteWrite(TimeRange written, Time newest) {
    if (spans_.size() == kMaxSpans) spans_.erase(spans_.begin());
    if (written.after > newest) {
      spans_.push_back({newest, written.after});
    } else {
      Remove(written);
    }
  }

  // The span that contains `range`, or an empty one.
  TimeRange Around(TimeRange range) const {
    const auto it = std::ranges::upper_bound(spans_, range.after, {}, &TimeRange::before);
    return it != spans_.end() && it->Contains(range) ? *it : TimeRange{};
  }

 private:
  void Remove(TimeRange written) {
    const auto first = std::ranges::upper_bound(spans_, written.after, {}, &TimeRange::before);
    const auto end = std::ranges::lower_bound(spans_, written.before, {}, &TimeRange::after);
    if (first >= end) return;
    const TimeRange earlier{first->after, written.after};
    const TimeRange later{written.before, std::prev(end)->before};
    auto place = spans_.erase(first, end);
    if (!later.empty()) place = spans_.insert(place, later);
    if (!earlier.empty()) spans_.insert(place, earlier);
  }

  std::vector<TimeRange> spans_;  // In order.
};

}  // namespace gapless::store
