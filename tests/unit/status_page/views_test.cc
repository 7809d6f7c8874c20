#include <gmock/gmock.h>

#include <array>

#include "common/model/series_name.h"
#include "parent-svc/status_page/chart_list.h"
#include "parent-svc/status_page/child_row.h"
#include "parent-svc/status_page/child_view.h"
#include "parent-svc/status_page/fleet_view.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::status_page {
namespace {

using std::chrono::seconds;

Labels ChartNamed(std::string_view name) {
  std::array<Label, 1> labels{{{kNameLabel, name}}};
  return Labels::From(labels).value();
}

class ViewsTest : public testing::Test {
 protected:
  void MarkAbsent(std::string_view chart, TimeRange range, GapReason reason) {
    rig_.With(kChild, [&](store::ChildStore& child) {
      child.EditLedger(*child.catalog().FindPart(ChartNamed(chart), 0).value(), range,
                       [&](Ledger& ledger) { ledger.MarkAbsent(range, reason); });
    });
  }

  // More charts than one turn at the lock takes, of which one has lost its first second.
  void AddManyCharts() {
    rig_.Add({.metrics = 9000, .dimensions = 1, .count = 4});
    MarkAbsent("m8999", {kStart + seconds(1), kStart + seconds(2)}, GapReason::kDamagedAtSource);
    MarkAbsent("m5", {kStart + seconds(3), kStart + seconds(4)}, GapReason::kExpired);
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
};

TEST_F(ViewsTest, TheTimelineCountsEachChartOnce) {
  AddManyCharts();
  const TimeRange range{kStart + seconds(1), kStart + seconds(3)};
  SilenceSurvey survey(std::chrono::hours(1));
  const auto detail = DescribeChild(rig_.store(), survey, {}, kChild, range, 2, kStart).value();
  EXPECT_THAT(detail.timeline().held(), testing::ElementsAre(8999, 9000));
  EXPECT_THAT(detail.timeline().lost(), testing::ElementsAre(1, 0));
  ASSERT_EQ(detail.gaps_size(), 1) << "what retention removed is no gap";
  EXPECT_EQ(detail.gaps(0).charts(), 1);
  EXPECT_EQ(detail.row().gaps().lost_seconds(), 1);
}

TEST_F(ViewsTest, ChartsWithGapsComeFirstAndAGapFindsItsCharts) {
  AddManyCharts();
  MarkAbsent("m8500", {kStart + seconds(2), kStart + seconds(3)}, GapReason::kOperator);
  const auto names = [&](ChartQuery query) {
    query.child = kChild;
    query.page_size = 3;
    const auto list = FindCharts(rig_.store(), query).value();
    std::string text = absl::StrCat(list.earlier(), "/", list.matches());
    for (const auto& chart : list.charts()) text += " " + chart.name();
    return text;
  };
  const Search search = Search::Parse("M8").value();
  EXPECT_EQ(names({.search = search}), "0/1111 m8999 m8500 m8");
  EXPECT_EQ(names({.search = search, .page = 2}), "3/1111 m80 m800 m8000");
  EXPECT_EQ(names({.search = search, .page = 1000}), "1110/1111 m8998");
  EXPECT_EQ(names({.gap_reason = GapReason::kOperator}), "0/1 m8500");
  EXPECT_EQ(names({.gap_reason = GapReason::kOperator, .gap_range = {kStart, kStart + seconds(2)}}),
            "0/0");
}

TEST_F(ViewsTest, TheFleetNeverTakesAnUnreadLedgerForAWholeOne) {
  AddManyCharts();
  replication::NodeStatus status{
      .children = {{.child = kChild, .connected = true, .completion = 1}}};
  LedgerSurvey survey(rig_.store());
  const auto fleet_now = [&] {
    page::v1::Fleet fleet;
    PutFleet(status, survey.Findings(status), {.limit = 1}, kStart, fleet);
    return fleet;
  };
  {
    const auto stalled_commit = rig_.store().Write();
    EXPECT_EQ(fleet_now().children_unsurveyed(), 1);
    EXPECT_FALSE(fleet_now().children(0).has_gaps());
  }
  while (fleet_now().children_unsurveyed() != 0) {
  }
  EXPECT_EQ(fleet_now().children_with_losses(), 1);
  EXPECT_EQ(fleet_now().children(0).state(), page::v1::CHILD_STATE_UP_TO_DATE);
}

TEST(FleetViewTest, NeitherARetiredChildNorOneThatWaitsForASiblingLooksLikeAFault) {
  const replication::ChannelStatus retired{.retired = true, .complete_until = kStart};
  EXPECT_EQ(StateOfChild(retired), page::v1::CHILD_STATE_RETIRED);
  EXPECT_EQ(LagSeconds(retired, kStart + std::chrono::days(1)), std::nullopt);
  EXPECT_EQ(StateOfChild({.connected = true, .deferred_for = GapReason::kAtSibling}),
            page::v1::CHILD_STATE_CATCHING_UP);
}

TEST(FleetViewTest, TheWorstComeFirstAndNeitherAnotherShardNorAnEndIsAFault) {
  const auto ago = [](int count) { return kStart - std::chrono::minutes(count); };
  const replication::NodeStatus status{
      .children = {
          {.child = "a", .other_shard = true, .complete_until = ago(900)},
          {.child = "b", .connected = true, .completion = 1, .complete_until = ago(800)},
          {.child = "c", .connected = true, .complete_until = ago(5), .time_left_seconds = 70},
          {.child = "d", .connected = true, .complete_until = ago(9), .time_left_seconds = 30},
          {.child = "e", .connected = true, .paused = true, .completion = 0.5},
          {.child = "f", .complete_until = ago(2)},
          {.child = "g", .connected = true, .has_duplicate = true, .completion = 1},
          {.child = "h", .ephemeral = true, .complete_until = ago(700)}}};
  const std::vector<std::shared_ptr<const LedgerSurvey::Finding>> findings(8);
  page::v1::Fleet fleet;
  PutFleet(status, findings, {.limit = 10}, kStart, fleet);
  std::string order;
  for (const auto& row : fleet.children()) order += row.replication().child();
  EXPECT_EQ(order, "gfedcbah");
  EXPECT_EQ(fleet.lag_seconds(), 9 * 60);
  EXPECT_EQ(fleet.seconds_left(), 70);
}

}  // namespace
}  // namespace gapless::status_page
