#include "parent-svc/status_page/downsampler.h"

#include <gmock/gmock.h>

#include <cmath>

namespace gapless::status_page {
namespace {

using testing::ElementsAre;

std::vector<Point> OnesAt(const std::vector<int64_t>& times) {
  std::vector<Point> points;
  points.reserve(times.size());
  for (const int64_t time : times) points.push_back({FromUnixMillis(time), ToBits(1)});
  return points;
}

std::vector<PlotStep> StepsOf(const std::vector<Point>& points, int64_t step, int64_t after = 0) {
  Downsampler line(FromUnixMillis(after), Millis(step));
  line.Add(points);
  return line.steps();
}

std::vector<int64_t> BreaksIn(const std::vector<Point>& points, int64_t step = 1) {
  std::vector<int64_t> breaks;
  for (const PlotStep& each : StepsOf(points, step)) {
    if (each.is_broken) breaks.push_back(ToUnixMillis(each.first));
  }
  return breaks;
}

TEST(DownsamplerTest, KeepsTheExtremesOfEachStep) {
  std::vector<Point> points = OnesAt({70, 80, 90, 100, 110, 120, 130});
  points[1].bits = ToBits(-1e308);
  points[5].bits = ToBits(1e308);
  const std::vector<PlotStep> steps = StepsOf(points, 100);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(std::tuple(steps[0].low, steps[0].high, steps[1].low, steps[1].high),
            std::tuple(-1e308, 1, 1, 1e308));
  EXPECT_EQ(steps[1].first, FromUnixMillis(100));
  EXPECT_EQ(steps[1].last, FromUnixMillis(130));
}

TEST(DownsamplerTest, BreaksWhereSamplesAreMissing) {
  EXPECT_THAT(BreaksIn(OnesAt({10, 20, 30, 50, 60, 70})), ElementsAre(10, 50));
  EXPECT_THAT(BreaksIn(OnesAt({10, 500, 510, 520})), ElementsAre(10, 500));
  EXPECT_THAT(BreaksIn(OnesAt({10, 20, 30, 500})), ElementsAre(10, 500));
  EXPECT_THAT(BreaksIn(OnesAt({10, 20, 30, 500, 1000, 1010, 1020})), ElementsAre(10, 500, 1000));
  EXPECT_THAT(BreaksIn(OnesAt({10, 500})), ElementsAre(10, 500));
}

TEST(DownsamplerTest, ABreakShowsThoughItIsShorterThanAStep) {
  EXPECT_THAT(BreaksIn(OnesAt({80, 90, 100, 110, 140, 150, 160}), 100), ElementsAre(80, 100));
}

TEST(DownsamplerTest, JitterAndAChangeOfIntervalAreNoAbsence) {
  EXPECT_THAT(BreaksIn(OnesAt({100, 200, 330, 400, 500, 570, 700})), ElementsAre(100));
  EXPECT_THAT(BreaksIn(OnesAt({10, 20, 30, 130, 230, 330, 430, 440, 450})), ElementsAre(10));
}

TEST(DownsamplerTest, AStaleMarkerIsABreakAndNoValue) {
  std::vector<Point> points = OnesAt({10, 20, 30, 40, 50});
  points[2].bits = kStaleMarkerBits;
  EXPECT_THAT(BreaksIn(points), ElementsAre(10, 40));
  EXPECT_FALSE(StepsOf(points, 100).front().has_nan);
}

TEST(DownsamplerTest, ValuesThatAreNotFiniteStayOutOfTheExtremes) {
  std::vector<Point> points = OnesAt({10, 20, 30, 40, 50, 60});
  points[1].bits = kPlainNanBits;
  points[2].bits = ToBits(INFINITY);
  points[3].bits = ToBits(-INFINITY);
  EXPECT_THAT(BreaksIn(points), ElementsAre(10, 20, 30, 40, 50));
  const PlotStep step = StepsOf(points, 100).front();
  EXPECT_TRUE(step.has_nan && step.has_positive_infinity && step.has_negative_infinity);
  EXPECT_EQ(std::pair(step.low, step.high), std::pair(1.0, 1.0));
}

TEST(DownsamplerTest, ARateStartsFromTheSampleBeforeAndOnlyACounterRestarts) {
  const std::vector<Point> points{
      {FromUnixMillis(500), ToBits(100)},   {FromUnixMillis(1000), ToBits(110)},
      {FromUnixMillis(1500), ToBits(4)},    {FromUnixMillis(2000), kStaleMarkerBits},
      {FromUnixMillis(2500), ToBits(1000)}, {FromUnixMillis(3000), ToBits(1001)}};
  const auto rates = [&](PlotQuantity quantity) {
    Downsampler line(FromUnixMillis(500), Millis(1), quantity);
    line.Add(points);
    std::vector<double> all;
    for (const PlotStep& step : line.steps()) all.push_back(step.last_value);
    return all;
  };
  EXPECT_THAT(rates(PlotQuantity::kCounterRate), ElementsAre(20, 8, 2));
  EXPECT_THAT(rates(PlotQuantity::kRate), ElementsAre(20, -212, 2));
}

TEST(DownsamplerTest, EarlierSamplesOnlyShowTheInterval) {
  const std::vector<PlotStep> steps = StepsOf(OnesAt({10, 20, 30, 40}), 1, 30);
  ASSERT_EQ(steps.size(), 1);
  EXPECT_FALSE(steps[0].is_broken);
}

}  // namespace
}  // namespace gapless::status_page
