#include "parent-svc/status_page/plot.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "common/model/series_name.h"
#include "parent-svc/status_page/chart_list.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::status_page {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class PlotTest : public testing::Test {
 protected:
  absl::StatusOr<page::v1::Plot> TryPlot(const PlotQuery& query,
                                         const promql::Resources& resources = {}) {
    // No stream brings the children, so all after the time of their last contact would be unknown.
    replication::PresenceBoard board;
    query_api::WatchedSource source({rig_.store(), board}, {}, kStart);
    return MakePlot(query, promql::Query::Parse(query.text, query.timing()).value(), rig_.store(),
                    source, resources);
  }

  // The first hour, at a step of a minute.
  page::v1::Plot PlotHour(const std::string& text) {
    return TryPlot({.text = text, .range = {kStart, kStart + minutes(60)}, .columns = 60}).value();
  }

  std::vector<std::string> NamesIn(const std::string& text) {
    const page::v1::Plot plot = PlotHour(text);
    std::vector<std::string> names{plot.shared_labels()};
    for (const page::v1::Line& line : plot.lines()) names.push_back(line.labels());
    return names;
  }

  // In minutes from the start.
  std::vector<std::pair<int64_t, int64_t>> LostShadesOf(const std::string& text) {
    const auto minute = [](double time) {
      return std::llround((time - static_cast<double>(ToUnixMillis(kStart))) / 60'000);
    };
    std::vector<std::pair<int64_t, int64_t>> shades;
    const page::v1::Plot plot = PlotHour(text);
    for (const page::v1::Lack& lack : plot.lacks()) {
      if (lack.state() != v1::COVERAGE_STATE_LOST) continue;
      for (const auto& span : lack.shades())
        shades.emplace_back(minute(span.after()), minute(span.before()));
    }
    return shades;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
};

TEST_F(PlotTest, ASelectorHasTheExtremesOfEverySample) {
  // The series that match lie in two parts, in blocks and in the head.
  const Rows sealed{.metrics = 1, .dimensions = 70, .count = 2900};
  const Rows fresh{.metrics = 1, .dimensions = 70, .after = sealed.last(), .count = 200};
  rig_.Add(sealed);
  rig_.Seal();
  rig_.Add(fresh);
  const TimeRange range{kStart + seconds(50), kStart + seconds(3050)};
  using Extremes = std::map<std::pair<std::string, int64_t>, std::pair<double, double>>;
  const auto include = [](Extremes& all, const std::string& labels, int64_t time, double value) {
    if (!std::isfinite(value)) return;
    auto& [low, high] = all.try_emplace({labels, time / 100'000}, value, value).first->second;
    low = std::min(low, value);
    high = std::max(high, value);
  };

  const page::v1::Plot plot =
      TryPlot({.text = R"(m0{dimension=~"5[5-9]|6[0-5]"})", .range = range, .columns = 30}).value();
  EXPECT_EQ(plot.matches(), 11);
  Extremes plotted;
  for (const page::v1::Line& line : plot.lines()) {
    for (int i = 0; i < line.first_times_size(); ++i) {
      include(plotted, line.labels(), std::llround(line.first_times(i)), line.lows(i));
      include(plotted, line.labels(), std::llround(line.last_times(i)), line.highs(i));
    }
  }

  Extremes expected;
  Samples samples;
  sealed.AddTo(samples);
  fresh.AddTo(samples);
  for (const auto& [place, bits] : samples) {
    if (place.dimension < 55 || place.dimension > 64) continue;
    if (place.time <= range.after || place.time > range.before) continue;
    include(expected, "{dimension=\"" + std::to_string(place.dimension) + "\"}",
            ToUnixMillis(place.time), FromBits(bits));
  }
  EXPECT_EQ(plotted, expected);
}

TEST_F(PlotTest, ASelectorStopsWhenItIsToldToAndAtItsLimits) {
  rig_.Add({.count = 10});
  const PlotQuery query{.text = "m0", .range = {kStart, kStart + minutes(1)}};
  const auto refuse = [](auto...) { return absl::CancelledError("no"); };
  EXPECT_TRUE(absl::IsCancelled(TryPlot(query, {.check = refuse}).status()));
  EXPECT_TRUE(absl::IsCancelled(TryPlot(query, {.reserve = refuse}).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(TryPlot(query, {.max_series = 1}).status()));
}

TEST_F(PlotTest, TheLegendLeavesOutWhatAllSeriesShare) {
  rig_.Add({.dimensions = 1, .count = 10});
  rig_.Add({.metrics = 1, .dimensions = 1, .count = 10}, "other");
  EXPECT_THAT(NamesIn("m1"), ElementsAre(R"(m1{child="edge"})", R"({dimension="0"})"));
  EXPECT_THAT(NamesIn("m0"), ElementsAre("m0", R"({child="edge",dimension="0"})",
                                         R"({child="other",dimension="0"})"));
  EXPECT_THAT(NamesIn(R"({child="edge"})"),
              ElementsAre(R"({child="edge"})", R"(m0{dimension="0"})", R"(m1{dimension="0"})"));
  EXPECT_THAT(NamesIn("sum by (child) (m1)"),
              ElementsAre(R"({child="edge"})", R"({child="edge"})"));
  EXPECT_THAT(NamesIn("Inf"), ElementsAre("", "{}"));
}

TEST_F(PlotTest, AnExpressionBreaksAtEachStepWithoutAResult) {
  const page::v1::Plot plot = PlotHour("vector(time()) % 180 > 0");
  ASSERT_EQ(plot.lines_size(), 1);
  EXPECT_EQ(plot.lines(0).first_times_size(), 40);
  EXPECT_EQ(plot.lines(0).breaks_size(), 20);
}

TEST_F(PlotTest, TheStepsThatReadFromALostSpanAreShaded) {
  rig_.Add({.dimensions = 1, .count = 20, .interval = minutes(1)});
  rig_.Add({.dimensions = 1, .after = kStart + minutes(30), .count = 30, .interval = minutes(1)});
  const TimeRange lost{kStart + minutes(20), kStart + minutes(30)};
  rig_.With(kChild, [&](store::ChildStore& child) {
    std::array<Label, 1> labels{{{kNameLabel, "m0"}}};
    child.EditLedger(*child.catalog().FindPart(Labels::From(labels).value(), 0).value(), lost,
                     [&](Ledger& ledger) { ledger.MarkAbsent(lost, GapReason::kDamagedAtSource); });
  });
  EXPECT_THAT(LostShadesOf("m0"), ElementsAre(Pair(20, 30)));
  EXPECT_THAT(LostShadesOf("m1"), IsEmpty());
  EXPECT_THAT(LostShadesOf("rate(m0[2m])"), ElementsAre(Pair(20, 32)));
  EXPECT_THAT(LostShadesOf(R"(rate(m0{dimension!="@"}[2m] offset 15m))"),
              ElementsAre(Pair(35, 47)));
  EXPECT_THAT(LostShadesOf("rate(m0[2m]) - rate(m0[2m] offset -15m)"),
              ElementsAre(Pair(5, 17), Pair(20, 32)));
  EXPECT_THAT(LostShadesOf("max_over_time(rate(m0[2m])[10m:1m])"), ElementsAre(Pair(20, 41)));
  EXPECT_THAT(LostShadesOf("rate(m0[40m] @ end())"), ElementsAre(Pair(0, 60)));
  EXPECT_THAT(LostShadesOf("rate(m0[2m]) / rate(m0[2m] @ end())"), ElementsAre(Pair(20, 32)));
}

TEST_F(PlotTest, AChartsSelectorFindsItThoughItsNameIsAWordOfPromQl) {
  const std::vector<std::string> names{"a.b", "bool", "inf", "nan", "offset", "on", "sum"};
  for (const std::string& name : names) {
    ASSERT_TRUE(rig_.Write(ToBatch({{{name, 0, kStart + seconds(1)}, ToBits(1)}})).ok());
  }
  const page::v1::ChartList list = FindCharts(rig_.store(), {.child = kChild}).value();
  ASSERT_EQ(list.charts_size(), names.size());
  for (const page::v1::ChartRow& chart : list.charts()) {
    const page::v1::Plot plot = PlotHour(chart.selector());
    EXPECT_TRUE(plot.is_selector() && plot.matches() == 1) << chart.selector();
  }
}

TEST(PlotQueryTest, StepsAreRoundAndLieWithinTheRange) {
  const auto timing = [](int64_t after, int64_t before, size_t columns) {
    const promql::Timing steps =
        PlotQuery{.range = {FromUnixMillis(after), FromUnixMillis(before)}, .columns = columns}
            .timing();
    return std::array{ToUnixMillis(steps.start), ToUnixMillis(steps.end), steps.step.count()};
  };
  EXPECT_THAT(timing(0, 3'600'000, 450), ElementsAre(10'000, 3'600'000, 10'000));
  EXPECT_THAT(timing(9'999, 3'609'999, 450), ElementsAre(10'000, 3'600'000, 10'000));
  EXPECT_THAT(timing(100, 110, 1000), ElementsAre(101, 110, 1));
  EXPECT_THAT(timing(100, 900, 1), ElementsAre(900, 900, 1000));
}

}  // namespace
}  // namespace gapless::status_page
