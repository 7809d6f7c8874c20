// Restores and evictions in the orders that once fooled the ledger.

#include <gmock/gmock.h>

#include "common/replication/receive/commands.h"
#include "common/store/child_store.h"
#include "tests/support/parts.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

class RewindTest : public PairTest {
 protected:
  void Restore(const MemoryDisk& backup) {
    child_.disk = backup;
    Restart(child_);
  }

  // Unless `spares_names`, a part with nothing left goes whole.
  static void EvictUntil(Machine& machine, int64_t until, bool spares_names = false) {
    store::EvictionLimits limits;
    if (!spares_names) limits.emptied_part_bytes = 0;
    const absl::Status status = machine.Edit("child", [&](store::ChildStore& child) {
      return child.Evict(store::Cutoff::At(FromUnixMillis(until)), GapReason::kEvicted, limits)
          .status();
    });
    ASSERT_EQ(status, absl::OkStatus());
  }

  void ResyncAll() {
    Command([](store::ChildStore& child) {
      Readmit(child, kAllTime);
      for (store::Part* part : PartsOf(child)) Refetch(child, *part, kAllTime);
    });
  }

  Machine& AddParentAbove(CatchUp catch_up) {
    Machine& above = cluster_.Add("above", {.compression = false, .catch_up = catch_up});
    above.events_per_step = 1;
    above.Start();
    cluster_.Connect(&parent_, &above, {.delay = Millis(20)});
    return above;
  }
};

TEST_F(RewindTest, ALaterBackupAfterAnEarlierOneBringsItsOwnRows) {
  Collect(Rows("a", 1, 10));
  const MemoryDisk earlier = child_.disk;
  Collect(Rows("a", 11, 20));
  const MemoryDisk later = child_.disk;
  Restore(earlier);
  Collect(Rows("a", 31, 40));
  Connect();
  Settle();

  Restore(later);
  Connect();
  Settle();
  EXPECT_THAT(parent_.Read("child"), testing::IsSupersetOf(Rows("a", 11, 20)));
  EXPECT_EQ(GapsOf("a"), "");
}

TEST_F(RewindTest, ARestoreThatUndoesAnEvictionBringsTheSamplesButCannotVouchForThem) {
  Import(Rows("a", 1, 20));
  const MemoryDisk backup = child_.disk;
  EvictUntil(child_, 10);
  Connect();
  Settle();
  ASSERT_EQ(GapsOf("a"), "(0,10] evicted_at_source");

  Restore(backup);
  Connect();
  ExpectCaughtUp();
  // The backup may be from before some of them were written.
  EXPECT_EQ(GapsOf("a"), "(0,10] evicted_at_source");
}

TEST_F(RewindTest, ARestoreBringsBackWhatWasRemovedBeforeItWasAnnounced) {
  Import(Rows("a", 1, 10));
  Restart(child_);
  const MemoryDisk backup = child_.disk;
  EvictUntil(child_, 10);
  Import(Rows("a", 21, 30));
  Connect();
  Settle();
  ASSERT_EQ(parent_.Read("child"), Rows("a", 21, 30));

  Restore(backup);
  Connect();
  Settle();
  EXPECT_THAT(parent_.Read("child"), testing::IsSupersetOf(Rows("a", 1, 10)));
}

TEST_F(RewindTest, ABadBlockOfAChartThatTheChildNoLongerHasIsLostAndNotPending) {
  Import(Rows("a", 1, 20));
  Connect();
  Settle();
  Wipe(child_);
  Collect(Rows("b", 21, 30));
  Connect();
  Settle();

  parent_.disk.unreadable.insert(parent_.disk.table(tables::Table::kBlocks).begin()->first);
  {
    store::WriteTxn transaction = parent_.store().Write().value();
    store::ChildStore& child = *transaction.Find("child");
    store::Part& part = *PartsOf(child).front();
    transaction.NoteReadFailure(child.Read(part, kAllTime, kAllTime.before).status());
  }
  parent_.KeepHouse();
  Settle();
  EXPECT_EQ(AtParent().completion, 1);
  EXPECT_EQ(GapsOf("a"), "(0,20] damaged");
}

TEST_F(RewindTest, DamagedBlocksAreALossOnlyToAParentThatLacksThem) {
  Import(Rows("a", 1, 20));
  ASSERT_TRUE(child_.Seal("child").ok());
  const MemoryDisk empty = parent_.disk;
  Connect();
  Settle();
  child_.Crash();
  child_.disk.Damage(tables::Table::kBlocks, 0, 100);
  child_.Start();
  ASSERT_THAT(child_.Read("child"), testing::IsEmpty());
  Connect();
  Settle();
  EXPECT_EQ(GapsOf("a"), "");

  parent_.disk = empty;
  Restart(parent_);
  Connect();
  Settle();
  EXPECT_EQ(GapsOf("a"), "(0,20] damaged_at_source");
}

TEST_F(RewindTest, DeletingAPartsOwnSeriesKeepsTheGapsOfThoseThatItStandsFor) {
  Import(Rows("a", 1, 10));
  Connect();
  Settle();
  Restore(MemoryDisk());
  std::vector<Datum> histograms = Rows("a", 1, 20);
  for (Datum& datum : histograms) datum.number = kHistogramNumber;
  Import(histograms);
  parent_.config.backfill = false;
  Restart(parent_);
  Connect();
  Settle();
  const std::string gaps = GapsOf("a");
  ASSERT_TRUE(gaps.ends_with("20] replication_off")) << gaps;

  const Matcher floats{"n", MatchOperator::kEqual, "0"};
  Command([&](store::ChildStore& child) {
    child.Decide({{Deletion::Of(1, Range(0, 50), {{floats}}).value()}});
  });
  parent_.Erase(/*cleans_files=*/false);
  EXPECT_TRUE(parent_.Read("child").empty());
  EXPECT_EQ(GapsOf("a"), gaps);
}

TEST_F(RewindTest, ALostBlockIsFetchedThoughItsSeriesIsInAnotherPartSinceAWipe) {
  const auto wipe = [&](const char* priority) {
    child_.Crash();
    child_.disk = MemoryDisk();
    child_.priority = {Selector::Parse(priority).value()};
    child_.Start();
  };
  wipe(R"({n="1"})");
  Import(Rows("a", 1, 10, /*dimensions=*/2));
  Connect();
  Settle();
  wipe("nothing");
  Import(Rows("a", 11, 20, /*dimensions=*/2));
  Connect();
  Settle();
  const std::vector<Datum> held = parent_.Read("child");
  ASSERT_TRUE(parent_.Seal("child").ok());
  parent_.Crash();
  parent_.disk.Damage(tables::Table::kBlocks, 1, 1);
  parent_.Start();
  ASSERT_LT(parent_.Read("child").size(), held.size());
  Connect();
  Settle();
  EXPECT_TRUE(std::ranges::includes(parent_.Read("child"), child_.Read("child")));
}

TEST_F(RewindTest, ALateLiveRowThatBothSidesLoseStaysAGap) {
  Connect();
  Collect(Rows("a", 11, 20));
  Settle();
  const MemoryDisk backup = child_.disk;
  Collect(Rows("a", 5, 5));
  Settle();
  EvictUntil(parent_, 5);
  Restore(backup);
  Connect();
  Settle();

  ResyncAll();
  Settle();
  EXPECT_EQ(GapsOf("a"), "(4,5] source_restored");
}

TEST_F(RewindTest, ALossBelowWhatAParentKeepsStillReachesTheOneAbove) {
  Import(Rows("a", 1, 20));
  Connect();
  Machine& above = AddParentAbove(CatchUp::kLiveFirst);
  Settle();
  EvictUntil(parent_, 10);

  Restart(child_);
  Import(Rows("b", 3, 4));
  EvictUntil(child_, 5);
  Connect();
  Settle();
  const store::ReadView view = above.store().Read().value();
  EXPECT_TRUE(view.Find("child")->state().dropped.Overlaps(Range(2, 4)));
}

TEST_F(RewindTest, TheLossOfAWholeChartExpiresLikeItsSamples) {
  Import(Rows("a", 1, 10));
  EvictUntil(child_, 10);
  Connect();
  Settle();
  Command([](store::ChildStore& child) {
    ASSERT_TRUE(child.Evict(store::Cutoff::At(FromUnixMillis(4)), GapReason::kExpired).ok());
    const auto& dropped = child.state().dropped;
    EXPECT_EQ(dropped.Within(Range(0, 4)).at(0).value.reason, GapReason::kExpired);
    EXPECT_EQ(dropped.Within(Range(4, 10)).at(0).value.reason, GapReason::kEvictedAtSource);
  });
}

TEST_F(RewindTest, AChartThatIsEvictedWholeKeepsItsNameUntilItsGapIsClosed) {
  Import(Rows("a", 1, 10));
  EvictUntil(child_, 20, /*spares_names=*/true);
  Connect();
  Settle();
  EXPECT_EQ(GapsOf("a"), "(0,10] evicted_at_source");

  Import(Rows("a", 1, 10));
  ExpectCaughtUp();
  EXPECT_EQ(GapsOf("a"), "(0,10] evicted_at_source");

  const auto close = [](store::ChildStore& child) {
    CloseGaps(child, *PartsOf(child).front(), kAllTime);
    CloseNamelessGaps(child, kAllTime);
    return absl::OkStatus();
  };
  ASSERT_TRUE(child_.Edit("child", close).ok());
  ExpectCaughtUp();
  EXPECT_EQ(GapsOf("a"), "");
}

TEST_F(RewindTest, ResyncBringsBackAChartThatTheParentRemovedWhole) {
  Import(Rows("a", 1, 10));
  Connect();
  for (const bool is_away : {false, true}) {
    ExpectCaughtUp();
    EvictUntil(parent_, 20);
    ASSERT_EQ(GapsOf("a"), "no such chart");
    if (is_away) Restart(child_);
    ResyncAll();
    if (!is_away) continue;
    Restart(parent_);
    Connect();
  }
  ExpectCaughtUp();
}

TEST_F(RewindTest, WhatExpiredUnderAShorterRetentionShowsAsSkipped) {
  Import(Rows("a", 1, 20));
  Connect();
  Settle();
  Command([&](store::ChildStore& child) {
    parent_.transaction().SetRetentionTime(FromUnixMillis(110));
    ASSERT_TRUE(child.Evict(store::Cutoff::At(FromUnixMillis(10)), GapReason::kExpired).ok());
  });
  parent_.config.retention = Millis(106);
  Restart(parent_);
  Connect();
  Settle();
  EXPECT_EQ(GapsOf("a"), "(0,4] expired, (4,10] too_old");
}

TEST_F(RewindTest, EvictingSamplesOfTheFutureDoesNotMakeThePresentTooOld) {
  Import(Rows("a", 1001, 1010));
  Connect();
  Settle();
  Command([&](store::ChildStore& /*child*/) {
    parent_.transaction().SetRetentionTime(FromUnixMillis(10));
  });
  EvictUntil(parent_, 1010);
  Import(Rows("b", 11, 20));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("b", 11, 20));
}

TEST_F(RewindTest, ARequestEndsWithTheChartThatIsEvictedUnderIt) {
  parent_.config.catch_up = CatchUp::kInOrder;
  Restart(parent_);
  Import(Rows("a", 1, 10));
  Connect({.delay = Millis(100)});
  while (parent_.node().Status().children.empty() || AtParent().queue_size == 0) {
    cluster_.RunFor(Millis(1));
  }
  EvictUntil(parent_, 15);
  Import(Rows("a", 21, 30, /*dimensions=*/2));
  Settle();
  EXPECT_THAT(parent_.Read("child"), testing::IsSupersetOf(Rows("a", 21, 30, 2)));
  EXPECT_EQ(AtParent().queue_size, 0);
}

TEST_F(RewindTest, APartWithNoSeriesOfItsOwnReachesTheParentAbove) {
  Import(Rows("a", 11, 11, 2 * kMaxDimensions));
  Import({Rows("a", 31, 31, 2 * kMaxDimensions).back()});
  Connect();
  Machine& above = AddParentAbove(CatchUp::kLiveFirst);
  Settle();
  // A series returns in a third part of the child's, while the parent still has it in the first.
  EvictUntil(child_, 20);
  Import(Rows("a", 41, 41));
  Settle();
  EXPECT_THAT(above.Read("child"), testing::IsSupersetOf(Rows("a", 41, 41)));
  EXPECT_EQ(above.node().Status().children.at(0).completion, 1);
}

TEST_F(RewindTest, SamplesThatOverflowIntoAnotherPartAreAnnouncedBeforeTheWantEnds) {
  parent_.events_per_step = 1;
  Import(Rows("a", 11, 11, kMaxDimensions));
  Connect();
  Machine& above = AddParentAbove(CatchUp::kInOrder);
  Settle();
  // The child begins the part again, with a series for which the parent's part has no room.
  EvictUntil(child_, 11);
  std::vector<Datum> data = Rows("a", 5, 5, kMaxDimensions + 1);
  data.erase(data.begin(), data.end() - 2);
  Import({data[0]});
  cluster_.RunFor(Millis(1));
  Import({data[1]});

  bool has_wanted = false;
  for (int step = 0; step < 1000 && cluster_.Step(cluster_.now() + Millis(5000)); ++step) {
    const bool is_complete = above.node().Status().children.at(0).completion == 1;
    has_wanted |= !is_complete;
    if (!has_wanted || !is_complete) continue;
    ASSERT_THAT(above.Read("child"), testing::IsSupersetOf(data));
  }
  EXPECT_TRUE(has_wanted);
}

TEST_F(RewindTest, ResyncUndoesASkipOfAChartThatTheChildGetsBackLater) {
  parent_.config.backfill = false;
  Restart(parent_);
  Import(Rows("a", 1, 10));
  Connect();
  Settle();
  child_.Crash();
  child_.disk = MemoryDisk();
  child_.Start();
  Import(Rows("b", 1, 10));
  parent_.config.backfill = true;
  Restart(parent_);
  Connect();
  Settle();
  Command([](store::ChildStore& child) {
    for (store::Part* part : PartsOf(child)) Refetch(child, *part, kAllTime);
  });
  Import(Rows("a", 1, 10));
  ExpectCaughtUp();
}

}  // namespace
}  // namespace gapless::replication
