#include "common/verify/verification.h"

#include "common/replication/receive/commands.h"
#include "tests/unit/seals/seals_rig.h"

namespace gapless::seals {
namespace {

using testing::HasSubstr;
using verify::DifferenceCounts;
using verify::SealUse;
using verify::Verification;

// Three days are sealed whole, and a fourth up to its last sample. The child is away.
class VerificationTest : public SealsTest {
 protected:
  VerificationTest() {
    Collect(Days(0, 4));
    Replicate();
  }

  Verification Verify(TimeRange range = Days(0, 3), const std::string& metric = "") {
    return verify::Verify(hub_.store(), peers_, {"edge", metric, range}, options_, use_).value();
  }

  static void ExpectUncompared(const Verification& result, TimeRange range,
                               const std::string& reason) {
    EXPECT_FALSE(result.is_identical);
    EXPECT_EQ(result.total, DifferenceCounts());
    ASSERT_EQ(result.uncompared.size(), 1);
    EXPECT_EQ(result.uncompared[0].range, range);
    EXPECT_THAT(std::string(result.uncompared[0].reason), HasSubstr(reason));
  }

  static void AddGap(Machine& machine, TimeRange range) {
    Edit(machine, [&](store::ChildStore& child) {
      for (store::Part* part : PartsOf(child)) {
        child.EditLedger(*part, range, [&](Ledger& ledger) {
          ledger.MarkAbsent(range, GapReason::kEvictedAtSource);
        });
      }
    });
  }

  const Time last_ = kDayZero + days(4) - minutes(30);
  verify::ComparisonOptions options_;
  SealUse use_ = SealUse::kFallback;
};

TEST_F(VerificationTest, SealsProveACopyWholeWithoutTheChild) {
  const Verification result = Verify();
  EXPECT_TRUE(result.is_identical);
  EXPECT_EQ(result.sealed_samples, 3 * kSamplesPerDay);
  EXPECT_EQ(result.range.before, Days(2).before);
  EXPECT_EQ(Verify(Days(1), "a").sealed_samples, kSamplesPerDay / 2);
}

TEST_F(VerificationTest, TheTimeAfterTheLastSealIsUnknownUntilTheChildIsRetired) {
  ExpectUncompared(Verify(kAllTime), {last_, kAllTime.before}, "is away");
  Edit(hub_, [&](store::ChildStore& child) { replication::SetRetired(child, true, last_); });
  EXPECT_TRUE(Verify(kAllTime).is_identical);
}

TEST_F(VerificationTest, FailsWithoutAnySealOrForAnUnknownMetric) {
  const auto status_of = [&](const verify::ComparisonScope& scope) {
    return verify::Verify(hub_.store(), peers_, scope, {}, use_).status();
  };
  EXPECT_TRUE(absl::IsUnavailable(status_of({"edge", "", Days(9)})));
  EXPECT_TRUE(absl::IsNotFound(status_of({"edge", "typo", Days(1)})));
}

TEST_F(VerificationTest, NamesTheMetricAndTheDayThatDiffer) {
  Spoil(hub_, 60, FlipValue);
  Spoil(hub_, 30, DropSample);
  const Verification result = Verify();
  EXPECT_FALSE(result.is_identical);
  ASSERT_EQ(result.differences.size(), 2);
  EXPECT_EQ(result.differences[0].chart.Get(kNameLabel), "a");
  EXPECT_EQ(result.differences[0].range, Days(1));
  EXPECT_EQ(result.differences[0].counts, DifferenceCounts({.missing = 1}));
  EXPECT_EQ(result.differences[1].range, Days(2));
  EXPECT_EQ(result.differences[1].counts, DifferenceCounts({.conflicting = 1}));
  EXPECT_TRUE(Verify(Days(0)).is_identical);
  EXPECT_TRUE(Verify(Days(0, 3), "b").is_identical);
}

TEST_F(VerificationTest, SealsAnswerForWhatTheChildHasExpired) {
  peers_.upstream = &edge_;
  Expire(edge_, kDayZero + days(2) + hours(12));
  EXPECT_TRUE(Verify(Days(0, 4)).is_identical);

  Spoil(hub_, 70, DropSample);
  EXPECT_EQ(Verify(Days(0, 4)).total, DifferenceCounts({.missing = 1}));
  Spoil(hub_, 5, FlipValue);
  EXPECT_EQ(Verify(kAllTime).total, DifferenceCounts({.missing = 1, .conflicting = 1}));
}

TEST_F(VerificationTest, WhatNeitherSideHasIsLostAndNeverIdentical) {
  Spoil(hub_, 30, DropSample);
  AddGap(hub_, {kDayZero + hours(30), kDayZero + hours(31)});
  EXPECT_EQ(Verify().total, DifferenceCounts({.missing = 1}));

  peers_.upstream = &edge_;
  Expire(edge_, kDayZero + days(3));
  const Verification result = Verify();
  EXPECT_EQ(result.total, DifferenceCounts({.lost = 1}));
  EXPECT_FALSE(result.is_identical);
  ASSERT_EQ(result.uncompared.size(), 1);
  EXPECT_EQ(result.uncompared[0].range, Days(1));
}

TEST_F(VerificationTest, WithSealsFirstTheChildReadsOnlyWhatIsUnsealed) {
  peers_.upstream = &edge_;
  use_ = SealUse::kFirst;
  EXPECT_TRUE(Verify(kAllTime).is_identical);
  Write({{"a", 0, last_ + seconds(1), 1}});
  EXPECT_EQ(Verify(kAllTime).total, DifferenceCounts({.missing = 1}));
  EXPECT_EQ(peers_.asked_spans.after, last_);
}

TEST_F(VerificationTest, ALateSampleLeavesItsDayUncomparedUntilItIsSealed) {
  Write({{"a", 7, kDayZero + hours(30), 1}});
  cluster_.RunFor(minutes(1));
  ExpectUncompared(Verify(), Days(1), "more samples");
  SealAll();
  cluster_.RunFor(minutes(1));
  EXPECT_TRUE(Verify().is_identical);
}

TEST_F(VerificationTest, AGapOfWhichTheSealDoesNotKnowIsNotVouchedFor) {
  const TimeRange gap{kDayZero + hours(30), kDayZero + hours(30) + minutes(1)};
  AddGap(hub_, gap);
  ExpectUncompared(Verify(), gap, "a gap is listed");
}

TEST_F(VerificationTest, ThisParentsOwnRetentionIsNoDifference) {
  options_.retention = days(2);
  const Time floor = kDayZero + days(1) + hours(12);
  Edit(hub_,
       [&](store::ChildStore& /*child*/) { hub_.transaction().SetRetentionTime(floor + days(2)); });
  Expire(hub_, floor);
  ExpectUncompared(Verify(), Days(0, 2), "this parent's --retention");

  const Verification result = Verify({kAllTime.after, Days(2).before});
  EXPECT_TRUE(result.is_identical);
  EXPECT_EQ(result.range, Days(2));
}

TEST_F(VerificationTest, ADeletionThatTheChildNeverSawLeavesOnlyItsMetricUncompared) {
  edge_.Crash();
  Delete(hub_, "a", Days(1));
  hub_.KeepHouse();
  ExpectUncompared(Verify(), Days(1), "deletion");
  EXPECT_TRUE(Verify(Days(0, 3), "b").is_identical);
}

TEST_F(VerificationTest, APartialSealProvesNothingWhole) {
  Seal seal = SealsOf(hub_).at(1);
  seal.made += seconds(1);
  seal.is_partial = true;
  Edit(hub_, [&](store::ChildStore& child) { ASSERT_OK(child.PutSeal(seal)); });
  ExpectUncompared(Verify(), Days(1), "before it made the seal");
}

TEST_F(VerificationTest, RepairWithoutTheChildGetsALostSpanFromASiblingAndLeavesNothingPending) {
  const std::vector<Datum> sound = edge_.Read("edge");
  Machine& twin = cluster_.Add("twin");
  twin.Start();
  cluster_.Connect(&edge_, &twin);
  cluster_.RunFor(minutes(1));
  edge_.Crash();
  hub_.Crash();
  hub_.config.has_siblings = true;
  hub_.Start();
  cluster_.Connect(&twin, &hub_, {}, replication::Role::kReceiver, /*is_sibling=*/true);
  cluster_.RunFor(minutes(5));
  Spoil(hub_, 30, DropSample);
  cluster_.RunFor(minutes(5));

  options_.repair = true;
  EXPECT_EQ(Verify().total.missing, 1);
  Edit(hub_, [](store::ChildStore& /*child*/) {});
  cluster_.RunFor(minutes(5));
  EXPECT_EQ(hub_.Read("edge"), sound);
  EXPECT_TRUE(Verify().is_identical);

  twin.Crash();
  Spoil(hub_, 30, DropSample);
  AddGap(hub_, {kDayZero + hours(30), kDayZero + hours(31)});
  EXPECT_EQ(Verify().total.missing, 1);
  EXPECT_FALSE(hub_.store().Read()->Find("edge")->catalog().is_pending());
}

TEST_F(VerificationTest, AStartBeforeThisParentsRetentionIsNeverVouchedFor) {
  options_.retention = days(10);
  Edit(hub_, [&](store::ChildStore& /*child*/) {
    hub_.transaction().SetRetentionTime(kDayZero + days(5));
  });
  EXPECT_TRUE(Verify(Days(-4, 6)).is_identical);
  ExpectUncompared(Verify(Days(-9, 11)), {Days(-9).after, kDayZero - days(5)}, "this parent's");
}

TEST_F(VerificationTest, RepairCorrectsTheCopyButNeverFollowsADamagedChild) {
  const std::vector<Datum> sound = edge_.Read("edge");
  peers_.upstream = &edge_;
  options_.repair = true;
  Spoil(hub_, 30, FlipValue);
  EXPECT_EQ(Verify().corrected, 1);
  EXPECT_EQ(hub_.Read("edge"), sound);

  Spoil(edge_, 30, FlipValue);
  const Verification result = Verify();
  EXPECT_EQ(result.total.conflicting, 1);
  EXPECT_EQ(result.corrected, 0);
  EXPECT_EQ(hub_.Read("edge"), sound);
}

}  // namespace
}  // namespace gapless::seals
