#include "common/replication/shard.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<uint32_t> OwnersOf(std::string_view child, uint32_t count, uint32_t copies) {
  std::vector<uint32_t> owners;
  for (uint32_t index = 0; index < count; ++index) {
    if (Shard{index, count, copies}.Owns(child)) owners.push_back(index);
  }
  return owners;
}

// From `printf %s I/NAME | xxhsum -H1`. If these changed, a fleet that is being upgraded would
// leave some children without a parent.
TEST(ShardScoreTest, NeverChanges) {
  EXPECT_EQ(ShardScore(0, "edge"), 0x339c03ae1dc99a6c);
  EXPECT_EQ(ShardScore(1, "edge"), 0xe022ddf0148f4624);
  EXPECT_EQ(ShardScore(2, "edge"), 0x07f4b285d01f8287);
  EXPECT_EQ(ShardScore(10, "node-1.example.com"), 0xea5dd899ac00ab9d);
  EXPECT_EQ(ShardScore(3, "Zürich 1"), 0xdb29da23b363c629);
  EXPECT_THAT(OwnersOf("edge", 3, 1), ElementsAre(1));
  EXPECT_THAT(OwnersOf("edge", 3, 2), ElementsAre(0, 1));
  EXPECT_THAT(OwnersOf("Zürich 1", 4, 2), ElementsAre(1, 3));
}

TEST(ShardScoreTest, SpreadsEvenlyAndMovesChildrenOnlyToANewShard) {
  constexpr int kChildren = 10000;
  std::vector<int> held(5);
  for (int i = 0; i < kChildren; ++i) {
    const std::string child = absl::StrCat("node-", i);
    const std::vector<uint32_t> before = OwnersOf(child, 4, 2);
    const std::vector<uint32_t> after = OwnersOf(child, 5, 2);
    ASSERT_EQ(before.size(), 2);
    ASSERT_EQ(after.size(), 2);
    for (const uint32_t index : after) {
      ++held[index];
      ASSERT_TRUE(index == 4 || std::ranges::count(before, index) == 1) << child;
    }
  }
  for (const int count : held) EXPECT_NEAR(count, 0.4 * kChildren, 0.02 * kChildren);
}

class ShardTest : public PairTest {
 protected:
  ShardTest() { Collect(Rows("a", 1, 10)); }

  static Shard Owner() { return {OwnersOf("child", 2, 1).at(0), 2}; }
  static Shard Stranger() { return {1 - Owner().index, 2}; }

  static void Reshard(Machine& machine, Shard shard) {
    machine.config.shard = shard;
    Restart(machine);
  }

  // It has copied the child, and then lost it to another shard.
  Machine& AddFormerOwner() {
    Machine& former = cluster_.Add("former", {.offers_all_children = true});
    former.Start();
    cluster_.Connect(&child_, &former);
    Settle();
    Reshard(former, Stranger());
    return former;
  }

  size_t CountSubscribers() {
    return child_.store().Write()->Find("child")->state().subscribers.size();
  }
};

TEST_F(ShardTest, AChildOfAnotherShardIsDeclinedOnceAndIsNoFault) {
  Reshard(parent_, Stranger());
  const FakeConnection& connection = Connect();
  Settle();
  const std::string said = transcript_.text();
  Collect(Rows("a", 11, 20));
  Settle();
  EXPECT_EQ(transcript_.text(), said);
  EXPECT_TRUE(connection.sender.is_open());
  EXPECT_THAT(parent_.node().Status().children, IsEmpty());
  EXPECT_TRUE(AtChild().other_shard);
  EXPECT_EQ(AtChild().counters.fault, "");
  EXPECT_EQ(CountSubscribers(), 0);
}

TEST_F(ShardTest, AParentKeepsAChildThatItLosesAndCatchesUpWhenItReturns) {
  Connect();
  ExpectCaughtUp();
  EXPECT_EQ(CountSubscribers(), 1);
  Reshard(parent_, Stranger());
  EXPECT_TRUE(AtParent().other_shard);
  Connect();
  Collect(Rows("a", 11, 20));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 10));
  EXPECT_EQ(CountSubscribers(), 0);

  Reshard(parent_, Owner());
  Connect();
  ExpectCaughtUp();
  EXPECT_FALSE(AtParent().other_shard || AtChild().other_shard);
  EXPECT_EQ(CountSubscribers(), 1);
}

TEST_F(ShardTest, AFormerOwnerServesItsHistoryUntilTheOwnerComes) {
  Machine& former = AddFormerOwner();
  cluster_.Connect(&former, &parent_);
  Collect(Rows("a", 11, 20));
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 10));

  Machine& owner = cluster_.Add("owner", {.offers_all_children = true, .shard = Owner()});
  owner.Start();
  cluster_.Connect(&child_, &owner);
  cluster_.Connect(&owner, &parent_);
  Settle();
  EXPECT_EQ(parent_.Read("child"), Rows("a", 1, 20));
  EXPECT_EQ(GapsOf("a"), "");
  EXPECT_TRUE(former.node().Status().parents.at(0).standby);

  owner.Crash();
  Settle();
  EXPECT_FALSE(AtParent().connected);
}

}  // namespace
}  // namespace gapless::replication
