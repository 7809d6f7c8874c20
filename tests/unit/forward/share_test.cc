#include "parent-svc/forward/sharing/share.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "parent-svc/forward/sharing/identity.h"
#include "parent-svc/forward/sharing/note.h"
#include "tests/support/sharing/share_rig.h"

namespace gapless::forward {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

// Two parents that have settled on their roles, with a row for each of the last 100 hours.
class ShareTest : public testing::Test, protected ShareRig {
 protected:
  ShareTest() : ShareRig(2) {
    for (const auto& parent : parents) {
      for (int age = 1; age <= 100; ++age) parent->Store({start_ - hours(age), 0}, false);
    }
    Mend(*parents[0], *parents[1]);
    Mend(*parents[1], *parents[0]);
    CollectFor(seconds(10));
    EXPECT_EQ(receiver.size(), 130);
  }

  void CollectFor(seconds time) {
    for (; time > seconds(0); --time) {
      Collect();
      Pass(seconds(1));
    }
  }

  void ExpectEachSentOnce() {
    EXPECT_EQ(repeats(), 0);
    for (const auto& parent : parents) {
      if (parent->share() == nullptr) continue;
      EXPECT_TRUE(parent->is_idle());
      for (const Row& row : parent->held()) EXPECT_TRUE(receiver.contains(row));
    }
  }

  const Time start_ = wall_clock();
};

TEST_F(ShareTest, AStandbyTakesOverAfterTheSilenceAndRepeatsNothingConfirmed) {
  ModelParent& standby = Standby();
  Active().Crash();
  CollectFor(seconds(2));
  EXPECT_FALSE(standby.is_active());
  CollectFor(seconds(3));
  EXPECT_EQ(standby.share()->status().takeovers, 1);
  ExpectEachSentOnce();
}

TEST_F(ShareTest, AParentThatLeavesIsRelievedAtOnce) {
  ModelParent& standby = Standby();
  Active().share()->Leave();
  Pass(Millis(300));
  EXPECT_TRUE(standby.is_active());
}

TEST_F(ShareTest, ALateWriteThatOnlyTheStandbyGotIsNotConfirmedByLaterRows) {
  Standby().Store({start_ - minutes(90), 1}, /*is_live=*/false);
  Standby().Store({wall_clock() - seconds(3), 5}, /*is_live=*/true);
  CollectFor(seconds(30));
  const size_t taken = receiver.size();
  Active().Crash();
  Pass(seconds(6));
  EXPECT_EQ(receiver.size(), taken + 2);
}

TEST_F(ShareTest, AStandbySendsWhatTheActiveParentNeverGetsAndLittleElse) {
  ModelParent& standby = Standby();
  standby.Wipe(StoreId{9});
  standby.Start();
  const Row extra{start_ - minutes(90), 1};
  standby.Store(extra, /*is_live=*/false);
  Mend(standby, Active());
  Pass(Disputes::kPatience - minutes(1));
  EXPECT_FALSE(receiver.contains(extra));
  Pass(minutes(3));
  ExpectEachSentOnce();
  EXPECT_FALSE(standby.is_active());
}

TEST_F(ShareTest, AWipedParentThatIsActiveDoesNotResendTheHistoryOfOneThatReturns) {
  for (const auto& parent : parents) parent->Crash();
  parents[0]->Wipe(StoreId{9});
  parents[0]->Start();
  CollectFor(seconds(5));
  ASSERT_TRUE(parents[0]->is_active());
  parents[1]->Start();
  Pass(seconds(2));
  Mend(*parents[0], *parents[1]);
  Mend(*parents[1], *parents[0]);
  CollectFor(seconds(10));
  EXPECT_TRUE(parents[0]->is_active());
  ExpectEachSentOnce();
}

TEST_F(ShareTest, AHistoryThatNobodyConfirmsIsSentInTheEnd) {
  ModelParent& standby = Standby();
  ModelParent& active = Active();
  standby.Wipe(StoreId{9});
  standby.Start();
  standby.Store(*active.held().rbegin(), /*is_live=*/false);
  Pass(seconds(2));
  Mend(standby, active);
  active.Crash();
  Pass(Share::kWaitForHistory - seconds(10));
  EXPECT_LT(repeats(), 5);
  Pass(seconds(20));
  EXPECT_GE(repeats(), 100);
  EXPECT_TRUE(standby.is_idle());
}

TEST_F(ShareTest, WhatBothHaveExpiredNeedsNoReceipt) {
  ModelParent& standby = Standby();
  Active().expired_until = start_ - hours(50);
  standby.Wipe(StoreId{9});
  standby.Start();
  standby.expired_until = start_ - hours(60);
  Mend(standby, Active());
  Pass(seconds(20));
  EXPECT_EQ(standby.share()->NeedsAfter("edge"), start_ - hours(59) - Millis(1));
  standby.expired_until = start_ - hours(50);
  Pass(seconds(20));
  ExpectEachSentOnce();
}

TEST_F(ShareTest, AReceiverThatIsDownForAllMovesNothing) {
  const ModelParent& active = Active();
  for (const auto& parent : parents) parent->reaches_receiver = false;
  CollectFor(seconds(60));
  Standby().reaches_receiver = true;
  CollectFor(seconds(5));
  Active().reaches_receiver = true;
  CollectFor(seconds(20));
  EXPECT_TRUE(active.is_active());
  ExpectEachSentOnce();
}

TEST_F(ShareTest, AParentThatCannotReachTheReceiverHandsItsQueueOver) {
  ModelParent& former = Active();
  former.reaches_receiver = false;
  CollectFor(seconds(15));
  EXPECT_FALSE(former.is_active());
  former.reaches_receiver = true;
  CollectFor(seconds(20));
  EXPECT_FALSE(former.is_active());
  ExpectEachSentOnce();
}

TEST_F(ShareTest, TheParentThatHearsTheChildForwardsIt) {
  ModelParent& standby = Standby();
  for (int second = 0; second < 30; ++second) {
    standby.Store({wall_clock(), 0}, /*is_live=*/true);
    Pass(seconds(1));
  }
  EXPECT_TRUE(standby.is_active());
  ExpectEachSentOnce();
}

TEST_F(ShareTest, AStandbyThatHasStoodStillListensFirstUnlessItAlwaysDoes) {
  ModelParent& standby = Standby();
  Active().Crash();
  for (const int tick : {1, 2}) {
    standby.share()->Tick(/*is_failing=*/false, now() + tick * seconds(5));
    standby.Forward();
    EXPECT_EQ(standby.is_active(), tick == 2);
  }
}

// A seed chooses the parents, what is written, and which faults there are.
class RandomRun : public ShareRig {
 public:
  explicit RandomRun(uint32_t seed) : ShareRig(2 + seed % 3), random_(seed) {
    for (const auto& parent : parents) {
      parent->meanwhile = [this, self = parent.get()] {
        if (!is_writing_ || !OneIn(3)) return;
        WriteLate();
        self->Forward();
      };
    }
  }

  void Play(bool has_faults) {
    if (has_faults) {
      passes = [this](size_t from, size_t to) { return !cuts_.contains({from, to}) && !OneIn(10); };
    }
    has_faults_ = has_faults;
    Collect();
    for (int step = 0; step < 600 && !testing::Test::HasFailure(); ++step) {
      Step();
      is_writing_ = has_faults || step > 60;
      if (OneIn(8)) Collect();
      if (is_writing_ && OneIn(20)) WriteLate();
      if (OneIn(has_faults ? 40 : 5)) MendOnePair();
      if (has_faults && OneIn(40)) Break();
      if (step % 4 == 0) ExpectAllAccountedFor();
    }
    Heal();
  }

 private:
  bool OneIn(uint32_t n) { return random_() % n == 0; }
  size_t AnyParent() { return random_() % parents.size(); }

  // With faults it reaches only some parents, and may be the only copy.
  void WriteLate() {
    const bool is_live = OneIn(2);
    const Row row{
        wall_clock() - ShareRig::kStep * (1 + random_() % (is_live ? 30 : 900)) + Millis(1),
        3 + random_() % 4};
    for (const auto& parent : parents) {
      if (parent->share() != nullptr && (!has_faults_ || OneIn(2))) parent->Store(row, is_live);
    }
  }

  void MendOnePair() {
    ModelParent& to = *parents[AnyParent()];
    const ModelParent& from = *parents[AnyParent()];
    if (&to != &from && to.share() != nullptr && from.share() != nullptr) Mend(to, from);
  }

  void Break() {
    ModelParent& parent = *parents[AnyParent()];
    const uint32_t fault = random_() % 8;
    if (parent.share() == nullptr) {
      parent.Start();
    } else if (fault < 2) {
      parent.Crash();
    } else if (fault == 2) {
      parent.Wipe(StoreId{100 + random_()});
    } else if (fault == 3) {
      parent.reaches_receiver = !parent.reaches_receiver;
    } else if (fault == 4) {
      parent.is_owner = !parent.is_owner;
    } else if (fault == 5) {
      cuts_.clear();
    } else {
      cuts_.insert({AnyParent(), AnyParent()});
    }
  }

  // So any one parent could go on alone, and lose nothing that it holds.
  void ExpectAllAccountedFor() const {
    for (const auto& parent : parents) {
      for (const Row& row : parent->held()) {
        ASSERT_TRUE(parent->AccountsFor(row)) << FormatTime(row.first) << " " << row.second;
      }
    }
  }

  // After faults, some parents stay away for good.
  void Heal() {
    is_writing_ = false;
    passes = [](size_t, size_t) { return true; };
    std::vector<ModelParent*> up;
    for (const auto& parent : parents) {
      if (has_faults_ && !up.empty() && OneIn(2)) {
        parent->Crash();
        continue;
      }
      if (parent->share() == nullptr) parent->Start();
      parent->reaches_receiver = parent->is_owner = true;
      up.push_back(parent.get());
    }
    for (ModelParent* to : up) {
      for (const ModelParent* from : up) Mend(*to, *from);
    }
    Collect();
    const auto has_settled = [&] {
      return std::ranges::all_of(up, &ModelParent::is_idle) &&
             std::ranges::count_if(up, &ModelParent::is_active) == 1;
    };
    for (int second = 0; second < 200 && !has_settled(); ++second) Pass(seconds(1));
    ASSERT_TRUE(has_settled());
    for (const Row& row : up.front()->held()) ASSERT_TRUE(receiver.contains(row));
  }

  std::mt19937 random_;
  std::set<std::pair<size_t, size_t>> cuts_;
  bool has_faults_ = false;
  bool is_writing_ = false;
};

// Each round of --gtest_repeat with --gtest_shuffle takes other seeds.
void ForEachSeed(uint32_t seeds, void (*check)(RandomRun&)) {
  const uint32_t first =
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * seeds : 0;
  for (uint32_t seed = first; seed < first + seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomRun run(seed);
    check(run);
  }
}

TEST(RandomShares, LoseNothingUnderCrashesWipesAndPartitions) {
  ForEachSeed(100, [](RandomRun& run) { run.Play(/*has_faults=*/true); });
}

TEST(RandomShares, SendEachSampleOnceWhileAllAreUp) {
  ForEachSeed(30, [](RandomRun& run) {
    run.Play(/*has_faults=*/false);
    EXPECT_EQ(run.repeats(), 0);
  });
}

TEST(ParseNote, RefusesImpossibleSpansAndLongLists) {
  v1::ForwardNote note;
  v1::ForwardChildNote& child = *note.add_children();
  for (size_t i = 0; i < Disputes::kMaxQuestionSpans; ++i) child.add_question()->set_before(5);
  EXPECT_TRUE(ParseNote(note.SerializeAsString()).ok());
  child.add_question();
  EXPECT_FALSE(ParseNote(note.SerializeAsString()).ok());
  child.clear_question();
  child.mutable_answer()->add_receipts()->mutable_span()->set_after(5);
  EXPECT_FALSE(ParseNote(note.SerializeAsString()).ok());
  EXPECT_FALSE(ParseNote("\xff").ok());
}

TEST(DescribeReceiver, DiffersInAllThatMayChooseAStore) {
  const auto describe = [](const std::string& url, http::HttpHeaders headers = {},
                           const std::string& machine = "a", const std::string& identity = "") {
    return DescribeReceiver(
        {.endpoint = {.url = http::Url::Parse(url).value(), .headers = std::move(headers)},
         .identity = identity},
        machine);
  };
  const std::string url = "http://store.invalid/write";
  const std::set<std::string> all{describe(url),
                                  describe(url + "?tenant=1"),
                                  describe(url, {{"X-Scope-OrgID", "1"}}),
                                  describe("http://one:secret@store.invalid/write"),
                                  describe("http://localhost/write", {}, "a"),
                                  describe("http://localhost/write", {}, "b"),
                                  describe(url, {}, "a", "east")};
  EXPECT_EQ(all.size(), 7);
  EXPECT_EQ(describe(url, {{"A", "1"}, {"b", "2"}}, "a"),
            describe(url, {{"B", "2"}, {"a", "1"}}, "b"));
  EXPECT_EQ(describe(url, {}, "a", "east"), describe("http://localhost/write", {}, "b", "east"));
}

}  // namespace
}  // namespace gapless::forward
