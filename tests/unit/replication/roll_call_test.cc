#include "common/replication/siblings/roll_call.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

class RollCallTest : public PairTest {
 protected:
  using List = std::vector<std::string>;

  RollCallTest() { Start(); }

  void Start(bool has_siblings = true) {
    config_.has_siblings = has_siblings;
    Restart(parent_);
    roll_call_ = std::make_unique<RollCall>(config_);
  }
  bool Doubts(const RollCall::Addresses& addresses, RollCall::NamesByAddress answering = {}) {
    EXPECT_EQ(roll_call_->Take(addresses, std::move(answering), parent_.store()), absl::OkStatus());
    return roll_call_->lacks_answer();
  }

  ReplicationConfig config_;
  std::unique_ptr<RollCall> roll_call_;
};

TEST_F(RollCallTest, SiblingsMayAnswerAtDifferentTimes) {
  EXPECT_TRUE(Doubts(std::nullopt));
  EXPECT_TRUE(Doubts(List{"a:1", "b:1"}, {{"a:1", "a"}}));
  EXPECT_TRUE(Doubts(List{"a:1", "b:1"}));
  EXPECT_FALSE(Doubts(List{"a:1", "b:1"}, {{"b:1", "b"}}));
}

TEST_F(RollCallTest, AParentThatListsOnlyItselfWaitsForNobody) { EXPECT_FALSE(Doubts(List{})); }

TEST_F(RollCallTest, AListThatIsTooShortIsNoAnswer) {
  config_.least_siblings = 2;
  EXPECT_TRUE(Doubts(List{}));
  EXPECT_TRUE(Doubts(List{"a:1", "a:2"}, {{"a:1", "a"}, {"a:2", "a"}}));
  EXPECT_FALSE(Doubts(List{"a:1", "b:1"}, {{"b:1", "b"}}));
}

TEST_F(RollCallTest, TheAnswerLastsUntilTheShareChanges) {
  EXPECT_FALSE(Doubts(List{"a:1"}, {{"a:1", "a"}}));
  Start();
  EXPECT_FALSE(Doubts(std::nullopt));
  for (const uint32_t count : {2, 1}) {
    config_.shard.count = count;
    Start();
    EXPECT_TRUE(Doubts(List{"a:1"})) << count;
  }
}

TEST_F(RollCallTest, OrUntilTheParentRunsWithoutSiblings) {
  EXPECT_FALSE(Doubts(List{"a:1"}, {{"a:1", "a"}}));
  Start(/*has_siblings=*/false);
  EXPECT_FALSE(Doubts(std::nullopt));
  Start();
  EXPECT_TRUE(Doubts(List{"a:1"}));
}

}  // namespace
}  // namespace gapless::replication
