#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "common/base/time.h"

namespace gapless::coverage {

// Past this many spans of one chart, the rest of the range is one span that is unknown.
inline constexpr size_t kMaxSpansPerChart = 10000;

// Samples with no silence between them.
struct Run {
  Time first;
  Time last;
  // The longest distance to a sample before or after the run that is no silence. Zero if unknown.
  Millis tolerance_before{0};
  Millis tolerance_after{0};
};

// The union of the runs of a chart's series, in bounded memory.
class Runs {
 public:
  // Of the runs outside `range`, it keeps the nearest on each side.
  explicit Runs(TimeRange range) : range_(range) {}

  // In any order.
  void Add(Run run);

  size_t size() const { return runs_.size(); }
  // In order, with a silence between each two.
  const std::vector<Run>& Joined();
  // Set if there were too many, and nothing is known after this time. Call Joined first.
  std::optional<Time> cut() const { return cut_; }

 private:
  void Join();

  TimeRange range_;
  std::vector<Run> runs_;
  std::optional<Time> cut_;
};

}  // namespace gapless::coverage
