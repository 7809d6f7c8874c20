#include "common/replication/ephemeral.h"

#include <gtest/gtest.h>

#include <array>

#include "common/store/child_store.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

// The parent has room for one child, and holds an ephemeral one that has ended.
class EphemeralTest : public PairTest {
 protected:
  void SetUp() override {
    parent_.config.max_children = 1;
    Restart(parent_);
    keys_at_first_ = CountKeys();
    Import(Rows("sealed", 1, 100));
    ASSERT_TRUE(child_.Seal("child").ok());
    const auto mark = [](store::ChildStore& child) {
      std::array labels{kEphemeralLabel};
      child.EditState().labels = Labels::From(labels).value();
      return absl::OkStatus();
    };
    ASSERT_TRUE(child_.Edit("child", mark).ok());
    Connect();
    Settle();
    Collect(Rows("logged", 101, 110));
    ExpectCaughtUp();
    child_.Crash();
    Settle();
  }

  size_t CountKeys() {
    const auto& state = parent_.disk.table(tables::Table::kState);
    // The store's first commit adds its clock.
    return state.size() -
           state.count(store::StateKey{.kind = store::RecordKind::kCounters}.Encode()) +
           parent_.disk.table(tables::Table::kBlocks).size();
  }

  void RemoveSamples(int64_t until, GapReason reason) {
    Command([&](store::ChildStore& child) {
      ASSERT_TRUE(child.Evict(store::Cutoff::At(FromUnixMillis(until)), reason).value().is_done);
    });
  }

  bool IsKept() {
    EXPECT_TRUE(parent_.node().RemoveDeparted().ok());
    return !parent_.node().Status().children.empty();
  }

  size_t keys_at_first_ = 0;
};

TEST_F(EphemeralTest, LeavesNoKeyAndNoShareOfTheLimit) {
  RemoveSamples(109, GapReason::kExpired);
  EXPECT_TRUE(IsKept());
  RemoveSamples(110, GapReason::kExpired);
  EXPECT_FALSE(IsKept());
  EXPECT_EQ(CountKeys(), keys_at_first_);

  Machine& next = cluster_.Add("next", child_.config);
  next.Start();
  ASSERT_TRUE(next.Write(Rows("a", 200, 210)).ok());
  cluster_.Connect(&next, &parent_);
  Settle();
  EXPECT_EQ(parent_.Read("next"), Rows("a", 200, 210));
}

TEST_F(EphemeralTest, StaysUntilTheRecordOfAnEvictionExpires) {
  RemoveSamples(110, GapReason::kEvicted);
  EXPECT_TRUE(IsKept());
  RemoveSamples(110, GapReason::kExpired);
  EXPECT_FALSE(IsKept());
}

TEST_F(EphemeralTest, StaysForAParentAboveThatHasNotHeardOfItsEnd) {
  Command([](store::ChildStore& child) { child.EditState().subscribers["top"] = {}; });
  RemoveSamples(110, GapReason::kExpired);
  EXPECT_TRUE(IsKept());

  Machine& top = cluster_.Add("top", parent_.config);
  top.Start();
  cluster_.Connect(&parent_, &top);
  Settle();
  EXPECT_FALSE(IsKept());
  Settle();
  EXPECT_FALSE(top.node().Status().children.at(0).connected);
}

TEST_F(EphemeralTest, IsRemovedAtTheNextTryAfterAFailedWrite) {
  RemoveSamples(110, GapReason::kExpired);
  parent_.write_fault = WriteFault{.is_fatal = false};
  EXPECT_FALSE(parent_.node().RemoveDeparted().ok());
  Restart(parent_);
  EXPECT_EQ(parent_.node().Status().children.size(), 1);
  EXPECT_FALSE(IsKept());
  Restart(parent_);
  EXPECT_EQ(CountKeys(), keys_at_first_);
}

}  // namespace
}  // namespace gapless::replication
