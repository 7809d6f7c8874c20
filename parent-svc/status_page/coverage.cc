#include "parent-svc/status_page/coverage.h"

#include <algorithm>

namespace gapless::status_page {

Coverage::Coverage(TimeRange range, size_t columns)
    : range_(range),
      columns_(std::min<size_t>(columns, range.length().count())),
      depth_changes_(columns_ + 1),
      uncovered_millis_(columns_ + 1) {}

// Rounds up, so that AddFrom's division finds the column.
Time Coverage::StartOf(size_t column) const {
  return range_.after + Millis((range_.length().count() * column + columns_ - 1) / columns_);
}

void Coverage::AddFrom(Time time, int weight) {
  const size_t column = (time - range_.after).count() * columns_ / range_.length().count();
  depth_changes_[column] += weight;
  uncovered_millis_[column] += weight * (time - StartOf(column)).count();
}

void Coverage::Add(TimeRange span) {
  span = span.Intersect(range_);
  if (span.empty()) return;
  AddFrom(span.after, 1);
  AddFrom(span.before, -1);
}

std::vector<float> Coverage::Depths() const {
  std::vector<float> depths(columns_);
  int64_t depth = 0;
  for (size_t column = 0; column < columns_; ++column) {
    depth += depth_changes_[column];
    const int64_t width = (StartOf(column + 1) - StartOf(column)).count();
    depths[column] =
        static_cast<float>(depth * width - uncovered_millis_[column]) / static_cast<float>(width);
  }
  return depths;
}

}  // namespace gapless::status_page
