#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/base/time.h"
#include "common/model/ids.h"
#include "common/model/payloads.h"

namespace gapless {

// Values travel as the 64 bits of a double, so that NaN payloads and negative zero survive.
constexpr uint64_t ToBits(double value) { return std::bit_cast<uint64_t>(value); }
constexpr double FromBits(uint64_t bits) { return std::bit_cast<double>(bits); }

// Prometheus uses two NaNs. The stale marker says that a series has ended, and the plain NaN is the
// value of the text "NaN".
inline constexpr uint64_t kStaleMarkerBits = 0x7ff0000000000002;
inline constexpr uint64_t kPlainNanBits = 0x7ff8000000000001;

struct Point {
  Time time;
  uint64_t bits = 0;  // Of a double, or else the key of a payload.

  friend bool operator==(const Point&, const Point&) = default;
};

struct Sample {
  SeriesRef series;
  Point point;

  friend bool operator==(const Sample&, const Sample&) = default;
};

// The points of one series, in strictly rising order of time.
struct Column {
  DimensionId dimension = 0;
  std::vector<Point> points;
  Payloads payloads;  // Those of `points`, and perhaps more.

  friend bool operator==(const Column& a, const Column& b) {
    return a.dimension == b.dimension && a.points == b.points;
  }
};

// Samples of one part: columns that are not empty, in strictly rising order of dimension.
using Columns = std::vector<Column>;

// Samples of any parts, in any order.
struct SampleList {
  void Add(SeriesRef series, const Column& column);

  std::vector<Sample> samples;
  Payloads payloads;
};

// The samples of a part whose dimensions are numbered as the columns are.
SampleList ListOf(PartId part, const Columns& columns);

size_t CountSamples(const Columns& columns);

// A sample with a payload takes as much memory and work as several floats. Limits on either count
// it as that many.
constexpr size_t WeightOf(size_t samples, size_t payload_bytes) {
  return samples + payload_bytes / sizeof(Point);
}
size_t PayloadBytesOf(std::span<const Point> points, const Payloads& payloads);
size_t PayloadBytesOf(std::span<const Sample> samples, const Payloads& payloads);

// The smallest range that contains every sample.
TimeRange RangeOf(const Columns& columns);

// The samples that lie in `range`.
std::span<const Point> PointsIn(const Column& column, TimeRange range);
Columns Slice(const Columns& columns, TimeRange range);

// The samples of both arguments. If both have one for the same series and time, `preferred` wins.
Columns Merge(Columns preferred, Columns other);

}  // namespace gapless
