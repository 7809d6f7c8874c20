#include "common/model/sample.h"

#include <algorithm>
#include <iterator>

namespace gapless {
namespace {

void MergePoints(std::vector<Point>& preferred, const std::vector<Point>& other) {
  if (preferred.back().time < other.front().time) {
    preferred.insert(preferred.end(), other.begin(), other.end());
    return;
  }
  std::vector<Point> merged;
  merged.reserve(preferred.size() + other.size());
  std::ranges::set_union(preferred, other, std::back_inserter(merged), {}, &Point::time,
                         &Point::time);
  preferred = std::move(merged);
}

}  // namespace

void SampleList::Add(SeriesRef series, const Column& column) {
  for (const Point point : column.points) samples.push_back({series, point});
  payloads.Add(column.payloads);
}

SampleList ListOf(PartId part, const Columns& columns) {
  SampleList list;
  list.samples.reserve(CountSamples(columns));
  for (const Column& column : columns) list.Add({part, column.dimension}, column);
  return list;
}

size_t PayloadBytesOf(std::span<const Point> points, const Payloads& payloads) {
  if (payloads.empty()) return 0;
  size_t bytes = 0;
  for (const Point point : points) bytes += payloads.Find(point.bits).size();
  return bytes;
}

size_t PayloadBytesOf(std::span<const Sample> samples, const Payloads& payloads) {
  if (payloads.empty()) return 0;
  size_t bytes = 0;
  for (const Sample& sample : samples) bytes += payloads.Find(sample.point.bits).size();
  return bytes;
}

size_t CountSamples(const Columns& columns) {
  size_t count = 0;
  for (const Column& column : columns) count += column.points.size();
  return count;
}

TimeRange RangeOf(const Columns& columns) {
  TimeRange range;
  for (const Column& column : columns) {
    range = range.Hull(TimeRange::Closed(column.points.front().time, column.points.back().time));
  }
  return range;
}

std::span<const Point> PointsIn(const Column& column, TimeRange range) {
  if (range.empty()) return {};
  return {std::ranges::upper_bound(column.points, range.after, {}, &Point::time),
          std::ranges::upper_bound(column.points, range.before, {}, &Point::time)};
}

Columns Slice(const Columns& columns, TimeRange range) {
  Columns slice;
  for (const Column& column : columns) {
    const std::span<const Point> points = PointsIn(column, range);
    if (points.empty()) continue;
    Column& kept = slice.emplace_back(Column{column.dimension, {points.begin(), points.end()}});
    if (column.payloads.empty() || points.size() == column.points.size()) {
      kept.payloads = column.payloads;
      continue;
    }
    // A few samples must not keep all the payloads of their block in memory.
    for (const Point point : points) kept.payloads.Add(column.payloads, point.bits);
  }
  return slice;
}

Columns Merge(Columns preferred, Columns other) {
  for (Column& column : other) {
    const auto it = std::ranges::lower_bound(preferred, column.dimension, {}, &Column::dimension);
    if (it != preferred.end() && it->dimension == column.dimension) {
      MergePoints(it->points, column.points);
      it->payloads.Add(column.payloads);
    } else {
      preferred.insert(it, std::move(column));
    }
  }
  return preferred;
}

}  // namespace gapless
