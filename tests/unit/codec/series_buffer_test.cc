#include "common/codec/series_buffer.h"
#include "tests/support/same.h"

#include <gtest/gtest.h>

#include "tests/support/trace.h"
#include "tests/unit/codec/random_data.h"

namespace gapless::codec {
namespace {

TEST(SeriesBuffer, ReturnsRandomPointsInOrderOfTime) {
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    RandomData random(seed);
    const std::vector<Point> points = random.Points(random.Times(1 + random.Below(600)));
    std::vector<Point> arrivals = points;
    for (size_t swaps = random.OneIn(2) ? 0 : random.Below(points.size()); swaps > 0; --swaps) {
      std::swap(arrivals[swaps], arrivals[random.Below(swaps)]);
    }
    SeriesBuffer buffer;
    for (const Point& point : arrivals) buffer.Append(point);
    ASSERT_FALSE(buffer.empty());
    ASSERT_TRUE(Same(buffer.Decode(), points)) << "seed " << seed;
  }
}

TEST(SeriesBuffer, KeepsTheLaterOfTwoPointsAtOneTime) {
  const auto at = [](int64_t millis, uint64_t bits) { return Point{FromUnixMillis(millis), bits}; };
  SeriesBuffer buffer;
  for (const Point point : {at(1, 10), at(2, 20), at(2, 21), at(3, 30), at(1, 11)}) {
    buffer.Append(point);
  }
  EXPECT_TRUE(Same(buffer.Decode(), {at(1, 11), at(2, 21), at(3, 30)}));
}

TEST(SeriesBuffer, StartsSmallAndEmpty) {
  static_assert(sizeof(SeriesBuffer) <= 56);
  const SeriesBuffer buffer;
  EXPECT_TRUE(buffer.empty());
  EXPECT_TRUE(buffer.Decode().empty());
  EXPECT_EQ(buffer.heap_bytes(), 0);
}

TEST(SeriesBuffer, HardlyGrowsWhileASeriesIsSteady) {
  for (const int step : {0, 25}) {
    SeriesBuffer buffer;
    std::vector<Point> points;
    for (int64_t i = 0; i < 70'000; ++i) {
      const auto value = static_cast<double>(1234 + i * step) / 100;
      points.push_back({FromUnixMillis(1'800'000'000'000 + i * 15'000), ToBits(value)});
      buffer.Append(points.back());
    }
    EXPECT_LE(buffer.heap_bytes(), 48);
    EXPECT_TRUE(Same(buffer.Decode(), points));
  }
}

TEST(SeriesBuffer, HoldsTheTraceInFewBytes) {
  size_t bytes = 0;
  for (const Columns& part : RecordedTrace().Charts()) {
    for (const Column& column : part) {
      SeriesBuffer buffer;
      for (const Point& point : column.points) buffer.Append(point);
      ASSERT_TRUE(Same(buffer.Decode(), column.points));
      bytes += buffer.heap_bytes();
    }
  }
  EXPECT_LE(static_cast<double>(bytes) / static_cast<double>(RecordedTrace().samples()), 0.47);
}

}  // namespace
}  // namespace gapless::codec
