#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/base/time.h"

namespace gapless::status_page {

// How many spans cover each equal column of a range. Adding one takes constant time.
class Coverage {
 public:
  // `range` is not empty. It has at most a column for each millisecond.
  Coverage(TimeRange range, size_t columns);

  void Add(TimeRange span);

  // On average over each column's time. It is 0 only where no span reaches.
  std::vector<float> Depths() const;

 private:
  Time StartOf(size_t column) const;
  // Counts a span from `time` to the range's end, `weight` times.
  void AddFrom(Time time, int weight);

  const TimeRange range_;
  const size_t columns_;
  // By column, with one more for the range's end.
  std::vector<int64_t> depth_changes_;
  std::vector<int64_t> uncovered_millis_;
};

}  // namespace gapless::status_page
