#include <gmock/gmock.h>

#include <cmath>

#include "common/query/gaps.h"
#include "common/replication/upstream.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

std::vector<Datum> Only(std::vector<Datum> data, std::string_view metric) {
  std::erase_if(data, [&](const Datum& datum) { return datum.metric != metric; });
  return data;
}

class LinkTest : public PairTest {
 protected:
  void Configure(const LinkOptions& link, const char* priority = "vital") {
    child_.config.link = link;
    child_.priority = {Selector::Parse(priority).value()};
    Restart(child_);
  }

  std::string NamelessGaps() {
    const store::ReadView view = parent_.store().Read().value();
    return ToText(query::NamelessGapsOf(*view.Find("child"), kAllTime));
  }
};

TEST_F(LinkTest, AMeteredLinkCarriesOnlyPrioritySeriesAndTheRestIsPending) {
  Configure({.metered = true});
  Import(Rows("bulk", 1, 50));
  Import(Rows("vital", 1, 50));
  Connect();
  Settle();
  Collect(Rows("bulk", 51, 51));
  Collect(Rows("vital", 51, 51));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("vital", 1, 51));
  EXPECT_EQ(AtParent().deferred_for, GapReason::kMetered);
  EXPECT_LT(AtParent().completion.value(), 1);
  EXPECT_THAT(NamelessGaps(), testing::StartsWith("(0,51]"));

  ASSERT_EQ(child_.SetMetering(store::Metering::kOff), absl::OkStatus());
  ExpectCaughtUp();
  EXPECT_EQ(NamelessGaps(), "");
  EXPECT_EQ(AtParent().deferred_for, std::nullopt);
}

TEST_F(LinkTest, AMeteredChildWithNothingElseIsComplete) {
  Configure({.metered = true});
  Import(Rows("vital", 1, 50));
  Connect();
  ExpectCaughtUp();
}

TEST_F(LinkTest, PriorityAndOtherSeriesOfOneChartHavePartsOfTheirOwn) {
  Configure({.metered = true}, R"({n="1"})");
  Import(Rows("m", 1, 5, /*dimensions=*/3));
  Connect();
  Settle();
  std::vector<Datum> chosen = child_.Read("child");
  std::erase_if(chosen, [](const Datum& datum) { return datum.number != 1; });
  EXPECT_EQ(parent_.Read("child"), chosen);
}

TEST_F(LinkTest, AChangeOfPriorityBringsTheLateWritesOfItsParts) {
  Import(Rows("other", 10, 20));
  Configure({});
  Connect();
  ExpectCaughtUp();
  ASSERT_EQ(child_.SetMetering(store::Metering::kOn), absl::OkStatus());
  Import(Rows("other", 1, 5));
  Collect(Rows("vital", 30, 30));
  Settle();
  Configure({}, "other");
  Connect();
  Settle();
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
}

TEST_F(LinkTest, SetMeteredOutlastsARestartButNotAChangeOfTheFlag) {
  Configure({});
  ASSERT_EQ(child_.SetMetering(store::Metering::kOn), absl::OkStatus());
  const auto is_metered_after = [&](bool flag) {
    Configure({.metered = flag});
    Collect(Rows("vital", 1, 1));
    Connect();
    Settle();
    return child_.node().Status().link.is_metered;
  };
  EXPECT_TRUE(is_metered_after(false));
  EXPECT_TRUE(is_metered_after(true));
  EXPECT_FALSE(is_metered_after(false));
}

TEST_F(LinkTest, PrioritySeriesAreFetchedFirst) {
  Configure({});
  Import(Rows("bulk", 1, 3000, 4));
  Import(Rows("vital", 5001, 5300));
  Connect({.delay = 100ms, .bytes_per_second = 1200});
  cluster_.RunFor(10s);
  EXPECT_EQ(Only(parent_.Read("child"), "vital"), Rows("vital", 5001, 5300));
  EXPECT_LT(parent_.Read("child").size(), 3000);
}

TEST_F(LinkTest, NewestFirstFetchesBackwards) {
  parent_.config.catch_up = CatchUp::kNewestFirst;
  parent_.config.step = 100ms;
  Restart(parent_);
  for (const char* metric : {"a", "b"}) Import(Rows(metric, 1, 5000));
  Connect({.delay = 100ms, .bytes_per_second = 1200});
  cluster_.RunFor(10s);
  for (const char* metric : {"a", "b"}) {
    const std::vector<Datum> held = Only(parent_.Read("child"), metric);
    ASSERT_GE(held.size(), 200);
    EXPECT_GT(held.front().time, FromUnixMillis(4000));
    EXPECT_EQ(held.back().time, FromUnixMillis(5000));
  }
  cluster_.RunFor(5min);
  ExpectCaughtUp();
}

TEST_F(LinkTest, RowsAreGatheredIntoOneBatchForEachInterval) {
  Configure({.send_interval = 1min});
  Collect(Rows("m", 1, 1));
  Connect();
  Settle();
  const uint64_t before = child_.link_bytes;
  for (int row = 2; row <= 50; ++row) {
    Collect(Rows("m", row, row));
    cluster_.RunFor(1s);
  }
  EXPECT_EQ(child_.link_bytes, before);
  EXPECT_LT(AtChild().completion.value(), 1);
  cluster_.RunFor(10s);
  EXPECT_EQ(AtParent().counters.samples.at(Raw(Lane::kLive)), 49);
  EXPECT_LT(child_.link_bytes - before, 1000);
  ExpectCaughtUp();
}

TEST_F(LinkTest, EachLateWriteOfARoundIsFetched) {
  Configure({.send_interval = 1min});
  Collect(Rows("m", 100, 100));
  Connect();
  Settle();
  Import(Rows("m", 50, 60));
  Settle();
  Import(Rows("m", 10, 20));
  cluster_.RunFor(1min);
  ExpectCaughtUp();
}

TEST_F(LinkTest, AChildHangsUpUntilAFarRoundAndIsExpectedBack) {
  Configure({.send_interval = 12h});
  Import(Rows("m", 1, 10));
  Connect();
  Settle();
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
  EXPECT_FALSE(AtParent().connected);
  EXPECT_EQ(AtParent().counters.fault, "");
  EXPECT_THAT(AtParent().counters.expected_by - parent_.wall_clock,
              testing::AllOf(testing::Gt(12h), testing::Lt(14h)));
}

TEST_F(LinkTest, AnnouncementsGoOnWhereTheLastConnectionEnded) {
  for (int chart = 0; chart < 600; ++chart) Import(Rows(absl::StrCat("metric_", chart), 1, 3));
  for (int tries = 0; tries < 40 && parent_.Read("child") != child_.Read("child"); ++tries) {
    FakeConnection& connection = Connect({.delay = 300ms, .bytes_per_second = 1200});
    cluster_.RunFor(10s);
    connection.Cut(0ms, 0ms);
    cluster_.RunFor(1min);
  }
  EXPECT_EQ(parent_.Read("child"), child_.Read("child"));
}

TEST_F(LinkTest, WhatBatchesHaveInCommonCrossesAThinLinkOnce) {
  for (Machine* machine : {&child_, &parent_}) {
    machine->config.compression = true;
    Restart(*machine);
  }
  constexpr size_t kCharts = 40;
  constexpr size_t kChartBytes = 3000;
  for (size_t chart = 0; chart < kCharts; ++chart) {
    Import(Rows(absl::StrCat("twin_", chart), 1, kChartBytes / 8));
  }
  Connect({.delay = 300ms, .bytes_per_second = 1200});
  cluster_.RunFor(5min);
  ExpectCaughtUp();
  EXPECT_LT(AtParent().counters.bytes.at(Raw(Lane::kBackfill)), kCharts * kChartBytes / 4);
}

TEST_F(LinkTest, RowsThatOutrunTheLinkDoNotDelayPriorityRows) {
  Configure({});
  Connect({.delay = 300ms, .bytes_per_second = 1200});
  Settle();
  for (int row = 1; row <= 120; ++row) {
    Collect(Rows("bulk", row, row, 300));
    Collect(Rows("vital", row, row));
    cluster_.RunFor(1s);
  }
  EXPECT_GE(Only(parent_.Read("child"), "vital").size(), 105);
}

TEST_F(LinkTest, ARestartDoesNotRefillTheBudget) {
  Configure({.budget = {3'200'000, days(30)}});
  Import(Rows("vital", 1, 50'000));
  for (int run = 0; run < 5; ++run) {
    Settle();
    if (!child_.node().link_closed_until()) Connect();
    cluster_.RunFor(1min);
    Restart(child_);
  }
  EXPECT_THAT(child_.link_bytes, testing::AllOf(testing::Gt(90'000), testing::Lt(110'000)));
}

// The child dials whenever it may, and the satellite is gone for one hour in every seven.
TEST_F(LinkTest, AShipSailsForAMonthWithinItsBudget) {
  constexpr uint64_t kBudget = 5'000'000;
  child_.config.compression = parent_.config.compression = true;
  child_.wall_clock = parent_.wall_clock = Time(days(20'000));
  cluster_.observers().clear();
  Restart(parent_);
  Configure({.metered = true, .send_interval = 15min, .budget = {kBudget, days(30)}});

  FakeConnection* connection = nullptr;
  Millis worst_lag{0};
  for (int minute = 0; minute < 30 * 24 * 60; ++minute) {
    child_.wall_clock = parent_.wall_clock += 1min;
    std::vector<Datum> row;
    for (int n = 0; n < (minute % 10 == 0 ? 60 : 20); ++n) {
      const double value = std::round(10 * (60 + n + 5 * std::sin(minute / (30.0 + n)))) / 10;
      row.push_back({n < 20 ? "vital" : "bulk", n, child_.wall_clock, ToBits(value)});
    }
    Collect(row);
    const bool is_open = connection != nullptr && connection->sender.is_open();
    if (minute / 60 % 7 == 6) {
      if (is_open) connection->Cut(0ms, 0ms);
    } else if (!is_open && cluster_.now() >= child_.back_at) {
      connection = &cluster_.Connect(&child_, &parent_, {1s, 300}, Role::kSender);
    }
    cluster_.RunFor(1min);
    if (minute % (7 * 60) != 5 * 60) continue;
    const store::ReadView view = parent_.store().Read().value();
    worst_lag = std::max(worst_lag, child_.wall_clock - view.Find("child")->extent().before);
  }
  cluster_.RunFor(16min);
  EXPECT_LE(child_.link_bytes, kBudget);
  EXPECT_LE(worst_lag, 16min);
  EXPECT_TRUE(parent_.Read("child") == Only(child_.Read("child"), "vital"));
  EXPECT_EQ(AtParent().deferred_for, GapReason::kMetered);
  RecordProperty("link_bytes", std::to_string(child_.link_bytes));

  connection->Cut(0ms, 0ms);
  ASSERT_EQ(child_.SetMetering(store::Metering::kFree), absl::OkStatus());
  Settle();
  Connect();
  Settle();
  EXPECT_TRUE(parent_.Read("child") == child_.Read("child"));
  EXPECT_EQ(AtParent().completion, 1);
}

}  // namespace
}  // namespace gapless::replication
