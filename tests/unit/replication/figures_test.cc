#include "common/replication/receive/commands.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

class FiguresTest : public PairTest {
 protected:
  FiguresTest() { Collect(Rows("a", 1, 10)); }
};

TEST_F(FiguresTest, LagIsTheRoundTripWithTheParentsCommitWhateverTheClocksSay) {
  parent_.wall_clock = Time(hours(5));
  child_.wall_clock = Time(hours(6));
  Connect({.delay = Millis(50)});
  Settle();
  EXPECT_EQ(AtParent().counters.clock_skew, hours(1));
  EXPECT_EQ(AtChild().downstream_lag_seconds, std::nullopt);

  parent_.Stall(Millis(250));
  Collect(Rows("a", 11, 11));
  cluster_.RunFor(Millis(100));
  Collect(Rows("a", 12, 12));
  Settle();
  EXPECT_EQ(AtChild().downstream_lag_seconds, 0.3) << "that of the older row";
  cluster_.RunFor(hours(1));
  EXPECT_EQ(AtChild().downstream_lag_seconds, 0.3) << "it holds still when idle";

  Restart(parent_);
  Connect();
  Settle();
  EXPECT_EQ(AtChild().downstream_lag_seconds, std::nullopt) << "it belongs to one connection";
}

TEST_F(FiguresTest, TheOldestUnacknowledgedAgeRisesInAStallAndIsZeroWhenIdle) {
  Connect();
  Settle();
  EXPECT_EQ(AtChild().oldest_unacked_seconds, 0);
  parent_.Stall(seconds(4));
  Collect(Rows("a", 11, 11));
  cluster_.RunFor(seconds(3));
  EXPECT_EQ(AtChild().oldest_unacked_seconds, 3);
  Settle();
  EXPECT_EQ(AtChild().oldest_unacked_seconds, 0);
}

TEST_F(FiguresTest, InAnOutageTheChildFallsBelowOneAndTheParentHasNoFigure) {
  FakeConnection& connection = Connect();
  ExpectCaughtUp();
  connection.Cut(Millis(0), Millis(0));
  Settle();
  EXPECT_EQ(AtChild().completion, 1);
  Collect(Rows("a", 11, 20));
  EXPECT_EQ(AtChild().completion, 0.5);
  EXPECT_EQ(AtParent().completion, std::nullopt);
  EXPECT_EQ(AtParent().complete_until, FromUnixMillis(10));
}

TEST_F(FiguresTest, TheChildFallsBelowOneAsSoonAsItHasHistoryToSend) {
  Connect({.delay = Millis(50)});
  ExpectCaughtUp();
  Import(Rows("b", 1, 10));
  while (parent_.Read("child").size() < 20) {
    ASSERT_LT(AtChild().completion.value(), 1);
    ASSERT_TRUE(cluster_.Step(cluster_.now() + seconds(1)));
  }
  ExpectCaughtUp();
}

TEST_F(FiguresTest, PauseStopsBackfillAloneAndLastsAcrossARestart) {
  Connect();
  Settle();
  Command([](store::ChildStore& child) { SetPaused(child, true); });
  Restart(parent_);
  Collect(Rows("a", 11, 20));
  Connect();
  Settle();
  Collect(Rows("a", 21, 21));
  Settle();
  EXPECT_EQ(GapsOf("a"), "(10,20] backlog");
  EXPECT_EQ(parent_.Read("child").size(), 11);
  EXPECT_EQ(AtParent().completion, 0);
  EXPECT_EQ(AtParent().complete_until, FromUnixMillis(10));
  Command([](store::ChildStore& child) { SetPaused(child, false); });
  ExpectCaughtUp();
}

TEST_F(FiguresTest, AFreshSampleOvertakesTheBacklogOnASlowLink) {
  Import(Rows("backlog", 1, 12'000, 10));
  ASSERT_TRUE(child_.Seal("child").ok());
  Connect({.delay = Millis(20), .bytes_per_second = 125'000});
  for (int time = 11; time <= 14; ++time) {
    cluster_.RunFor(Millis(200));
    Collect(Rows("a", time, time));
    cluster_.RunFor(Millis(1300));
    EXPECT_EQ(AtParent().counters.samples[Raw(Lane::kLive)], time - 10);
    EXPECT_LT(AtParent().completion.value(), 1);
  }
  ExpectCaughtUp();
}

}  // namespace
}  // namespace gapless::replication
