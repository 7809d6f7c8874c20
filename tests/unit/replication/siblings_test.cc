#include <gmock/gmock.h>

#include "common/model/histogram.h"
#include "common/replication/liveness.h"
#include "common/replication/receive/commands.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A second parent beside the pair's. No two of the three are connected yet.
class SiblingsTest : public PairTest {
 protected:
  SiblingsTest() {
    for (Machine* parent : {&parent_, &twin_}) {
      parent->config.has_siblings = true;
      Restart(*parent);
    }
  }

  FakeConnection& Lend(Machine* lender, Machine* asker) {
    return cluster_.Connect(lender, asker, {}, Role::kReceiver, /*is_sibling=*/true);
  }
  void JoinSiblings() {
    Lend(&parent_, &twin_);
    Lend(&twin_, &parent_);
  }
  void CopyTo(Machine& parent) {
    cluster_.Connect(&child_, &parent);
    Rest();
  }
  void Rest() { cluster_.RunFor(std::chrono::minutes(1)); }

  static void Run(Machine& machine, const std::function<void(store::ChildStore&)>& command) {
    const auto edit = [&](store::ChildStore& child) {
      command(child);
      return absl::OkStatus();
    };
    ASSERT_EQ(machine.Edit("child", edit), absl::OkStatus());
  }
  uint64_t SamplesSentByChild() {
    uint64_t samples = 0;
    for (const ChannelStatus& parent : child_.node().Status().parents) {
      for (const uint64_t count : parent.counters.samples) samples += count;
    }
    return samples;
  }
  SiblingStatus GotByTwin() { return twin_.node().Status().siblings.at(0); }

  Machine& twin_ = cluster_.Add("twin", {.compression = false, .offers_all_children = true});
};

TEST_F(SiblingsTest, ABacklogCrossesTheLinkOnce) {
  for (const std::string metric : {"a", "b", "c"}) Import(Rows(metric, 1, 5000, 2));
  JoinSiblings();
  cluster_.Connect(&child_, &twin_, {Millis(300), 20'000});
  Connect({Millis(300), 20'000});
  Rest();
  ExpectCaughtUp();
  EXPECT_EQ(twin_.Read("child"), child_.Read("child"));
  EXPECT_EQ(SamplesSentByChild(), 30'000);
}

TEST_F(SiblingsTest, TheChildIsAskedWhenTheSiblingFallsSilent) {
  Import(Rows("a", 1, 5000));
  CopyTo(twin_);
  Lend(&twin_, &parent_);
  cluster_.RunFor(Millis(2));
  twin_.Crash(kSilenceTimeout);
  CopyTo(parent_);
  ExpectCaughtUp();
}

TEST_F(SiblingsTest, WhatOnlyASilentSiblingHasSaidItHoldsIsAwaited) {
  Import(Rows("a", 1, 5000));
  CopyTo(twin_);
  Wipe(child_);
  Import(Rows("a", 6001, 7000));
  Lend(&twin_, &parent_);
  cluster_.RunFor(Millis(2));
  twin_.Crash(kSilenceTimeout);
  CopyTo(parent_);
  EXPECT_EQ(parent_.store().Read().value().Find("child")->AwaitedSpan(), Range(0, 5000));
  EXPECT_EQ(AtParent().completion, kAlmostComplete);

  twin_.Start();
  Lend(&twin_, &parent_);
  Rest();
  EXPECT_EQ(AtParent().completion, 1);
}

TEST_F(SiblingsTest, OneMissingSampleCostsLittleOfALongHistory) {
  Import(Rows("a", 1, 49'999));
  Import(Rows("a", 50'001, 100'000));
  CopyTo(twin_);
  Restart(twin_);
  Import(Rows("a", 50'000, 50'000));
  CopyTo(parent_);
  child_.Crash();
  Lend(&parent_, &twin_);
  Rest();
  EXPECT_EQ(twin_.Read("child"), Rows("a", 1, 100'000));
  EXPECT_EQ(GotByTwin().samples, 1);
  EXPECT_LT(GotByTwin().bytes, 2 * twin_.config.max_resent_samples * sizeof(double));
}

TEST_F(SiblingsTest, ASiblingThatKnowsLessEndsNoGap) {
  Import(Rows("a", 1, 4));
  Import(Rows("a", 6, 9));
  CopyTo(twin_);
  CopyTo(parent_);
  Restart(twin_);
  Command([](store::ChildStore& child) { SetPaused(child, true); });
  Import(Rows("a", 5, 5));
  Settle();
  child_.Crash();
  Command([](store::ChildStore& child) { SetPaused(child, false); });
  JoinSiblings();
  Rest();
  EXPECT_EQ(GapsOf("a"), "(4,5] backlog");
}

TEST_F(SiblingsTest, AParentAsksNothingOfAnotherShardsChild) {
  Import(Rows("a", 1, 10));
  CopyTo(parent_);
  twin_.config.shard = {Shard{0, 2}.Owns("child") ? 1U : 0U, 2};
  Restart(twin_);
  JoinSiblings();
  Rest();
  EXPECT_THAT(twin_.node().Status().children, IsEmpty());
  EXPECT_THAT(AtParent().copied_by, IsEmpty());
}

TEST_F(SiblingsTest, OnlyASiblingThatTookEverythingCountsAsACopy) {
  Import(Rows("a", 1, 100));
  CopyTo(parent_);
  child_.Crash();
  twin_.config.window = Millis(10);
  Restart(twin_);
  JoinSiblings();
  Rest();
  EXPECT_EQ(twin_.Read("child"), Rows("a", 91, 100));
  EXPECT_THAT(AtParent().copied_by, IsEmpty());

  twin_.config.window = {};
  Restart(twin_);
  Run(twin_, [](store::ChildStore& child) {
    Readmit(child, kAllTime);
    Refetch(child, *child.catalog().FindPart(ChartLabels("a"), 0).value(), kAllTime);
  });
  JoinSiblings();
  Rest();
  EXPECT_EQ(twin_.Read("child"), Rows("a", 1, 100));
  EXPECT_THAT(AtParent().copied_by, ElementsAre("twin"));
}

TEST_F(SiblingsTest, OlderSamplesAtASiblingAreAwaitedBeforeAnyComparison) {
  Import(Rows("a", 1, 100));
  CopyTo(parent_);
  Wipe(child_);
  Import(Rows("a", 201, 300));
  CopyTo(twin_);
  Run(twin_, [](store::ChildStore& child) { SetPaused(child, true); });
  Lend(&parent_, &twin_);
  Rest();
  const auto awaited = [&] { return twin_.store().Read().value().Find("child")->AwaitedSpan(); };
  EXPECT_EQ(awaited(), Range(0, 100));

  Run(twin_, [](store::ChildStore& child) { SetPaused(child, false); });
  Rest();
  EXPECT_TRUE(awaited().empty());
  EXPECT_EQ(twin_.Read("child").size(), 200);
}

// The twin awaits a history from the pair's parent, which is wiped before it has sent any.
class WipedSiblingTest : public SiblingsTest {
 protected:
  static constexpr int64_t kEnd = 100'000;

  WipedSiblingTest() {
    Import(Rows("a", 1, kEnd));
    CopyTo(parent_);
  }

  void Await(Machine& lender, Machine& asker) {
    cluster_.Connect(&lender, &asker, {Millis(1), 1000}, Role::kReceiver, /*is_sibling=*/true);
    Settle();
    ASSERT_EQ(asker.store().Read().value().Find("child")->AwaitedSpan(), Range(0, kEnd));
  }
  void LoseAwaited(Machine& lender) {
    Await(lender, twin_);
    Wipe(lender);
    cluster_.RunFor(std::chrono::minutes(20));
    Lend(&lender, &twin_);
    Rest();
  }
  static std::string NamelessGaps(Machine& machine) {
    const store::ReadView view = machine.store().Read().value();
    IntervalMap<GapReason> gaps;
    gaps.Set(view.Find("child")->AwaitedSpan(), GapReason::kAtSibling);
    for (const auto& [range, dropped] : view.Find("child")->state().dropped)
      gaps.Set(range, dropped.reason);
    return ToText(gaps);
  }
};

TEST_F(WipedSiblingTest, TheSpanIsLostUntilTheChildAnswersForIt) {
  LoseAwaited(parent_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
  Lend(&twin_, &parent_);
  Rest();
  Restart(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
  EXPECT_EQ(NamelessGaps(parent_), "(0,100000] lost_at_sibling");

  for (Machine* parent : {&twin_, &parent_}) {
    CopyTo(*parent);
    EXPECT_EQ(parent->Read("child"), Rows("a", 1, kEnd));
    EXPECT_EQ(NamelessGaps(*parent), "");
  }
}

TEST_F(WipedSiblingTest, NothingIsListedIfTheChildHasAnsweredBefore) {
  Await(parent_, twin_);
  parent_.Crash();
  cluster_.RunFor(std::chrono::minutes(20));
  CopyTo(twin_);
  parent_.disk = {};
  parent_.Start();
  Lend(&parent_, &twin_);
  Rest();
  EXPECT_EQ(twin_.Read("child"), Rows("a", 1, kEnd));
  EXPECT_EQ(NamelessGaps(twin_), "");
}

TEST_F(WipedSiblingTest, AChildThatWasWipedTooCannotAnswer) {
  Wipe(child_);
  Import(Rows("b", 1, kEnd + 10));
  LoseAwaited(parent_);
  CopyTo(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
}

TEST_F(WipedSiblingTest, NorCanOneThatWasRestored) {
  child_.Crash();
  const MemoryDisk backup = child_.disk;
  child_.Start();
  Import(Rows("b", 1, kEnd));
  CopyTo(parent_);
  child_.Crash();
  child_.disk = backup;
  child_.Start();
  for (int i = 1; i <= 5; ++i) Import(Rows("c", i, i));
  LoseAwaited(parent_);
  CopyTo(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
}

TEST_F(WipedSiblingTest, NorOneWhoseFormerLifeTheSiblingKnew) {
  Wipe(child_);
  Import(Rows("b", 1, kEnd));
  CopyTo(parent_);
  Run(parent_, [](store::ChildStore& child) { CloseNamelessGaps(child, kAllTime); });
  LoseAwaited(parent_);
  CopyTo(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
}

TEST_F(WipedSiblingTest, NorOneWhoseFormerLifeTheSiblingHadFromAnother) {
  Machine& third = cluster_.Add(
      "third", {.compression = false, .offers_all_children = true, .has_siblings = true});
  third.Start();
  Wipe(child_);
  Import(Rows("b", 1, kEnd));
  CopyTo(third);
  Lend(&parent_, &third);
  Rest();
  ASSERT_EQ(third.Read("child").size(), 2 * kEnd);
  LoseAwaited(third);
  CopyTo(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] lost_at_sibling");
}

TEST_F(WipedSiblingTest, WhatTheChildHasRemovedSinceStaysListed) {
  LoseAwaited(parent_);
  Run(child_, [](store::ChildStore& child) {
    child.DropPart(*child.catalog().FindPart(ChartLabels("a"), 0).value(), GapReason::kExpired);
  });
  CopyTo(twin_);
  EXPECT_EQ(NamelessGaps(twin_), "(0,100000] expired_at_source");
}

TEST_F(SiblingsTest, ANewRouteEndsAPendingSpanOnlyIfTheChildHasLostNothing) {
  for (const bool is_restored : {false, true}) {
    const std::string metric = is_restored ? "restored" : "restarted";
    Import(Rows(metric, 1, 4));
    Import(Rows(metric, 6, 9));
    CopyTo(twin_);
    cluster_.Connect(&twin_, &parent_);
    Rest();
    const MemoryDisk backup = child_.disk;
    Command([](store::ChildStore& child) { SetPaused(child, true); });
    Import(Rows(metric, 5, 5));
    Rest();
    ASSERT_EQ(GapsOf(metric), "(4,5] backlog");

    Restart(twin_);
    child_.Crash();
    if (is_restored) child_.disk = backup;
    child_.Start();
    Command([](store::ChildStore& child) { SetPaused(child, false); });
    CopyTo(parent_);
    EXPECT_EQ(GapsOf(metric), is_restored ? "(4,5] source_changed" : "");
    Restart(parent_);
  }
}

TEST_F(SiblingsTest, DeletingAChartEndsItsGapsThereAndNoOthers) {
  Import(Rows("a", 1, 100));
  Import(Rows("b", 1, 100));
  parent_.config.backfill = false;
  Restart(parent_);
  CopyTo(parent_);
  const Matcher name{std::string(kNameLabel), MatchOperator::kEqual, "a"};
  Run(child_, [&](store::ChildStore& child) {
    child.Decide({{Deletion::Of(1, Range(20, 50), {{name}}).value()}});
  });
  Settle();
  parent_.Erase(/*cleans_files=*/false);
  EXPECT_EQ(GapsOf("a"), "(0,20] replication_off, (50,100] replication_off");
  EXPECT_EQ(GapsOf("b"), "(0,100] replication_off");
}

// All of them take fewer bytes than one batch, and decode to more than one may.
TEST_F(SiblingsTest, IdleHistogramsTravelInBatchesThatTheirReceiverTakes) {
  Histogram idle{.schema = kCustomBucketsSchema};
  for (size_t i = 0; i < kMaxBuckets; ++i) idle.custom_values.push_back(static_cast<double>(i));
  WriteBatch batch{.series = {SeriesName{ChartLabels("a")}.As(ValueKind::kHistogram)}};
  const uint64_t key = batch.payloads.Add(PayloadOf(idle));
  const size_t samples = kMaxBatchSamples / WeightOf(1, PayloadOf(idle).size()) + 1;
  for (size_t i = 0; i < samples; ++i)
    batch.samples.push_back({0, {kAllTime.first() + Millis(i), key}});
  ASSERT_EQ(child_.Transact([&](store::WriteTxn& transaction) {
    return transaction.FindOrAdd("child").Ingest(batch, {}).status();
  }),
            absl::OkStatus());

  ASSERT_EQ(parent_.TakeBundle(child_.MakeBundle("parent").value()).status(), absl::OkStatus());
  JoinSiblings();
  Rest();
  EXPECT_EQ(GotByTwin().samples, samples);
}

TEST_F(SiblingsTest, AMalformedMessageEndsOnlyItsStream) {
  Import(Rows("a", 1, 10));
  CopyTo(parent_);
  const auto expect_ended = [&](Endpoint& end, const std::vector<std::string>& texts) {
    SayHello(end);
    for (const std::string& text : texts) {
      ASSERT_TRUE(end.is_open()) << text;
      end.Send(Parse(text));
      cluster_.RunFor(Millis(10));
    }
    EXPECT_FALSE(end.is_open()) << texts.back();
  };
  for (const std::string text :
       {"subscribe { step: 1 }", "errand { asks { span { after: 9 before: 1 } } }",
        "errand { asks { labels: 'x' } }", "errand { gaps_in { after: -1 } }",
        "decisions { child: '' }", "decisions { child: 'child' deletions: 'x' }"}) {
    expect_ended(Lend(&parent_, nullptr).receiver, {text});
  }
  const std::string inventory = "inventory { holdings { child: 'child' } is_whole: true }";
  expect_ended(Lend(nullptr, &parent_).sender, {"delivery {}"});
  expect_ended(Lend(nullptr, &parent_).sender, {"inventory { holdings { child: '' } }"});
  for (const std::string text :
       {"delivery { standing { labels: 'x' } }", "delivery { standing {} next_part: 0 }",
        "delivery { standing {} listed { definition { labels: 'x' } } }",
        "delivery { standing {} gaps { after: 9 before: 1 } }"}) {
    Endpoint& end = Lend(nullptr, &parent_).sender;
    SayHello(end);
    end.Send(Parse(inventory));
    Rest();
    end.Send(Parse(text));
    Settle();
    EXPECT_FALSE(end.is_open()) << text;
  }
  ExpectCaughtUp();
}

}  // namespace
}  // namespace gapless::replication
