#include "common/scrub/scrubber.h"

#include "common/replication/receive/commands.h"
#include "tests/unit/seals/seals_rig.h"

namespace gapless::seals {
namespace {

using scrub::Scrubber;

// The parents `hub_` and `twin_` have four sealed days.
class ScrubberTest : public SealsTest {
 protected:
  ScrubberTest() {
    hub_.Crash();
    hub_.config.has_siblings = true;
    hub_.Start();
    twin_.Start();
    Collect(Days(0, 4));
    sound_ = edge_.Read("edge");
    cluster_.Connect(&edge_, &twin_);
    Replicate();
    NewScrubber(hub_);
  }

  void NewScrubber(Machine& machine) {
    scrubber_.emplace(machine.store(), peers_,
                      scrub::ScrubOptions{.interval = days(7),
                                          .wall_clock = [this] { return clock_; },
                                          .retention = [] { return Retention(); },
                                          .pace = [this] { return pace_(); }});
    Pass(Millis(0));
  }

  scrub::ScrubStats Pass(Millis elapsed = days(7)) {
    clock_ += elapsed;
    now_ += elapsed;
    while (scrubber_->Step(now_)) continue;
    return scrubber_->stats();
  }

  static IntervalMap<GapReason> GapsOf(Machine& machine, const std::string& metric) {
    const store::ReadView view = machine.store().Read().value();
    for (const store::Part* part : PartsOf(*view.Find("edge"))) {
      if (part->chart().labels.Get(kNameLabel) == metric) return part->ledger().absent();
    }
    return {};
  }

  Machine& twin_ = cluster_.Add("twin");
  std::vector<Datum> sound_;
  Time clock_ = kDayZero + days(5);
  Pace pace_ = [] { return true; };
  std::optional<Scrubber> scrubber_;
};

TEST_F(ScrubberTest, ReadsEverySampleOnceInAnIntervalAcrossRestarts) {
  EXPECT_FALSE(scrubber_->stats().last_finished);
  Write({{"a", 0, kDayZero + days(4), 1}});
  cluster_.RunFor(minutes(1));
  const scrub::ScrubStats first = Pass(Scrubber::kFirstDelay);
  EXPECT_EQ(first.samples, sound_.size() + 1);
  EXPECT_EQ(first.last_finished, clock_);
  EXPECT_EQ(first.mismatches + first.flaw_count, 0);

  hub_.Crash();
  hub_.Start();
  NewScrubber(hub_);
  EXPECT_EQ(Pass(days(6)).last_finished, first.last_finished);
  EXPECT_EQ(scrubber_->stats().samples, 0);
  EXPECT_EQ(Pass(days(1)).last_finished, clock_);
}

TEST_F(ScrubberTest, ChecksMoreSealsThanOneScanTakes) {
  Collect(Days(4, 70));
  cluster_.RunFor(minutes(1));
  for (const int day : {31, 32, 63, 64, 73}) Spoil(hub_, 24 * day + 1, FlipValue);
  const scrub::ScrubStats stats = Pass();
  EXPECT_EQ(stats.mismatches, 5);
  EXPECT_EQ(stats.flaw_count, 3);
}

TEST_F(ScrubberTest, ACancelledScrubDoesNotCountAsFinished) {
  pace_ = [] { return false; };
  EXPECT_FALSE(Pass().last_finished);
  EXPECT_LT(scrubber_->stats().next_due, clock_);
}

TEST_F(ScrubberTest, CorrectsAValueAndATimeFromASibling) {
  peers_.sibling = &twin_;
  Spoil(hub_, 30, FlipValue);
  Spoil(hub_, 60, MoveTime);
  const scrub::ScrubStats stats = Pass();
  EXPECT_EQ(stats.mismatches, 2);
  EXPECT_EQ(stats.corrected_samples, 2);
  EXPECT_EQ(stats.flaw_count, 0);
  hub_.Crash();
  hub_.Start();
  EXPECT_EQ(hub_.Read("edge"), sound_);
}

TEST_F(ScrubberTest, FetchesAWrongHistogramAgain) {
  std::vector<Datum> histograms = Hourly(Days(4), {"h"});
  std::erase_if(histograms, [](const Datum& datum) { return datum.number == 1; });
  for (Datum& datum : histograms) datum.number = kHistogramNumber;
  Write(histograms);
  Collect(Days(4));
  cluster_.RunFor(minutes(1));
  Edit(hub_, [](store::ChildStore& child) {
    ASSERT_OK(SpoilBlock(child, "h", kAllTime.after, [](Columns& columns) {
      columns[0].points.at(3).bits = columns[0].points.at(4).bits;
    }));
  });
  ASSERT_NE(hub_.Read("edge"), edge_.Read("edge"));
  peers_.upstream = &edge_;
  EXPECT_EQ(Pass().corrected_samples, 1);
  cluster_.RunFor(minutes(1));
  EXPECT_EQ(hub_.Read("edge"), edge_.Read("edge"));
  EXPECT_TRUE(GapsOf(hub_, "h").empty());
}

TEST_F(ScrubberTest, DestroysNothingWhileNoPeerHasWhatTheSealCounts) {
  peers_.sibling = &twin_;
  Spoil(hub_, 30, FlipValue);
  Spoil(twin_, 31, FlipValue);
  const std::vector<Datum> spoiled = hub_.Read("edge");
  ASSERT_EQ(Pass().flaws.size(), 1);
  EXPECT_EQ(scrubber_->stats().flaws[0].span, Days(1));
  EXPECT_EQ(hub_.Read("edge"), spoiled);

  hub_.Crash();
  hub_.Start();
  NewScrubber(hub_);
  EXPECT_EQ(scrubber_->stats().flaw_count, 1);
  peers_.upstream = &edge_;
  EXPECT_EQ(Pass(hours(1)).flaw_count, 0);
  EXPECT_EQ(hub_.Read("edge"), sound_);
}

TEST_F(ScrubberTest, MarksMissingSamplesAsDamagedUntilASiblingBringsThem) {
  edge_.Crash();
  Spoil(hub_, 30, DropSample);
  EXPECT_EQ(Pass().flaw_count, 1);
  const IntervalMap<GapReason> gaps = GapsOf(hub_, "a");
  ASSERT_EQ(gaps.size(), 1);
  EXPECT_EQ(gaps.front().range, Days(1));
  EXPECT_EQ(gaps.front().value, GapReason::kDamaged);
  EXPECT_TRUE(GapsOf(hub_, "b").empty());
  EXPECT_EQ(Pass(hours(1)).flaw_count, 1);

  cluster_.Connect(&twin_, &hub_, {}, replication::Role::kReceiver, /*is_sibling=*/true);
  cluster_.RunFor(minutes(5));
  EXPECT_EQ(hub_.Read("edge"), sound_);
  EXPECT_TRUE(GapsOf(hub_, "a").empty());
  EXPECT_EQ(Pass(hours(1)).flaw_count, 0);
}

TEST_F(ScrubberTest, TheChildBringsMissingSamplesToo) {
  Spoil(hub_, 30, DropSample);
  Pass();
  cluster_.RunFor(minutes(5));
  EXPECT_EQ(hub_.Read("edge"), sound_);
  EXPECT_TRUE(GapsOf(hub_, "a").empty());
}

TEST_F(ScrubberTest, AGapExplainsMissingSamplesEvenAfterItIsClosed) {
  edge_.Crash();
  Spoil(hub_, 30, DropSample);
  const TimeRange gap{kDayZero + hours(30), kDayZero + hours(31)};
  Edit(hub_,
       [&](store::ChildStore& child) { child.AddNamelessLoss(gap, GapReason::kEvictedAtSource); });
  EXPECT_EQ(Pass().mismatches, 0);
  Edit(hub_, [&](store::ChildStore& child) { replication::CloseNamelessGaps(child, kAllTime); });
  EXPECT_EQ(Pass().mismatches, 0);
  EXPECT_TRUE(GapsOf(hub_, "a").empty());
}

TEST_F(ScrubberTest, ExpiryDeletionsAndLateWritesAreNoFlaws) {
  Write({{"a", 7, kDayZero + hours(80), 1}});
  cluster_.RunFor(minutes(1));
  edge_.Crash();
  Expire(hub_, kDayZero + hours(30));
  Delete(hub_, "b", Days(2));
  hub_.KeepHouse();
  const scrub::ScrubStats stats = Pass();
  EXPECT_TRUE(stats.last_finished);
  EXPECT_EQ(stats.mismatches, 0);
}

TEST_F(ScrubberTest, AMismatchThatASecondReadingDoesNotShowIsNotBelieved) {
  Spoil(hub_, 30, FlipValue);
  int steps = 0;
  pace_ = [&] {
    if (++steps == 2) Spoil(hub_, 30, FlipValue);
    return true;
  };
  EXPECT_EQ(Pass().mismatches, 0);
  EXPECT_EQ(scrubber_->stats().flaw_count, 0);
}

TEST_F(ScrubberTest, KeepsItsOwnValuesWhenAWipedChildIsGivenOthers) {
  edge_.Crash();
  Machine& wiped = cluster_.Add("edge");
  wiped.wall_clock = clock_;
  wiped.Start();
  std::vector<Datum> others = sound_;
  for (Datum& datum : others) ++datum.bits;
  ASSERT_OK(wiped.Write(others).status());
  ASSERT_OK(Notary(wiped.store()).SealAll(clock_, [] { return true; }));
  cluster_.Connect(&wiped, &hub_);
  cluster_.RunFor(minutes(5));
  ASSERT_EQ(SealsOf(hub_).size(), 8);

  peers_.upstream = &wiped;
  EXPECT_EQ(Pass().mismatches, 0);
  EXPECT_EQ(hub_.Read("edge"), sound_);
}

TEST_F(ScrubberTest, AChildListsItsOwnFlawsUntilTheyAreClosed) {
  NewScrubber(edge_);
  Spoil(edge_, 60, FlipValue);
  Spoil(edge_, 5, DropSample);
  EXPECT_EQ(Pass().flaw_count, 2);
  EXPECT_EQ(GapsOf(edge_, "a").front().value, GapReason::kDamaged);

  Edit(edge_, [&](store::ChildStore& child) {
    replication::CloseNamelessGaps(child, kAllTime);
    for (store::Part* part : PartsOf(child)) replication::CloseGaps(child, *part, kAllTime);
  });
  EXPECT_EQ(Pass().flaw_count, 0);
  EXPECT_TRUE(GapsOf(edge_, "a").empty());
}

}  // namespace
}  // namespace gapless::seals
