#include "common/store/store.h"

#include <gmock/gmock.h>

#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A parent above has copied the first child, and is away while a second one arrives.
class SubscribersTest : public PairTest {
 protected:
  void SetUp() override {
    Import(Rows("a", 1, 2));
    Connect();
    top_.Start();
    ConnectTop();
    top_.Crash();
    Restart(parent_);
  }

  void ConnectTop() {
    cluster_.Connect(&parent_, &top_);
    Settle();
  }

  void AddSecondChild() {
    Machine& second = cluster_.Add("second", child_.config);
    second.Start();
    ASSERT_TRUE(second.Write(Rows("b", 1, 2)).ok());
    cluster_.Connect(&second, &parent_);
    Settle();
  }

  std::vector<std::string> SubscribersOfSecond() {
    const store::ReadView view = parent_.store().Read().value();
    std::vector<std::string> names;
    for (const auto& [name, subscriber] : view.Find("second")->state().subscribers) {
      names.push_back(name);
    }
    return names;
  }

  ChannelStatus SecondToTop() { return parent_.node().Status().parents.at(1); }

  Machine& top_ = cluster_.Add("top", parent_.config);
};

TEST_F(SubscribersTest, ANewChildIsKeptForAParentAboveThatIsAway) {
  AddSecondChild();
  Restart(parent_);
  EXPECT_THAT(SubscribersOfSecond(), ElementsAre("top"));
  EXPECT_EQ(SecondToTop().completion, 0);

  top_.Start();
  ConnectTop();
  EXPECT_EQ(top_.Read("second"), Rows("b", 1, 2));
  EXPECT_EQ(SecondToTop().completion, 1);
}

TEST_F(SubscribersTest, ButNotOnceThatParentHasRefusedIt) {
  AddSecondChild();
  top_.config.max_children = 1;
  top_.Start();
  ConnectTop();
  EXPECT_THAT(SubscribersOfSecond(), IsEmpty());
}

TEST_F(SubscribersTest, NorOnceThatParentIsForgotten) {
  const auto forget = [](store::WriteTxn& transaction) {
    EXPECT_TRUE(transaction.ForgetSubscribers([](std::string_view name) { return name == "top"; }));
    return absl::OkStatus();
  };
  ASSERT_TRUE(parent_.Transact(forget).ok());
  Restart(parent_);
  AddSecondChild();
  EXPECT_THAT(SubscribersOfSecond(), IsEmpty());
}

TEST_F(SubscribersTest, AChildPastTheLimitOfAStreamIsNeverCalledComplete) {
  parent_.config.max_channels = 1;
  Restart(parent_);
  AddSecondChild();
  top_.Start();
  ConnectTop();
  EXPECT_EQ(SecondToTop().completion, 0);
  EXPECT_THAT(SecondToTop().counters.fault, testing::HasSubstr("limit of children"));
}

}  // namespace
}  // namespace gapless::replication
