#include <gmock/gmock.h>

#include "common/replication/destination.h"
#include "tests/unit/replication/pair.h"

namespace gapless::replication {
namespace {

using testing::ElementsAre;

class FakeDestination final : public Destination {
 public:
  absl::Status Accept(const store::ChildStore& /*child*/, Lane /*lane*/,
                      std::span<const Sample> samples, const Payloads& /*payloads*/) override {
    for (const Sample& sample : samples) accepted_.push_back(ToUnixMillis(sample.point.time));
    return accept_status;
  }

  absl::Status Flush() override {
    if (accepted_.empty()) return absl::OkStatus();
    if (flush_status.ok()) delivered.insert(delivered.end(), accepted_.begin(), accepted_.end());
    accepted_.clear();
    return flush_status;
  }

  Queue QueueOf(std::string_view /*child*/) const override { return queue; }

  void Drop() { accepted_.clear(); }

  Queue queue;
  absl::Status accept_status;
  absl::Status flush_status;
  std::vector<int64_t> delivered;

 private:
  std::vector<int64_t> accepted_;
};

class DestinationTest : public PairTest {
 protected:
  DestinationTest() {
    parent_.config.destination = &destination_;
    Restart(parent_);
    Import(Rows("a", 1, 2));
    Connect();
    Settle();
  }

  FakeDestination destination_;
};

TEST_F(DestinationTest, GetsEachSampleOnceWhileTheStoreKeepsOnlyProgress) {
  Collect(Rows("a", 3, 4));
  Settle();
  Restart(parent_);
  Collect(Rows("a", 5, 5));
  Connect();
  Settle();
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(parent_.Read("child"), testing::IsEmpty());
  EXPECT_EQ(AtParent().completion, 1);
}

TEST_F(DestinationTest, AFullQueueStopsOnlyThePast) {
  destination_.queue.has_room = false;
  Import(Rows("b", 3, 3));
  Collect(Rows("a", 4, 4));
  Settle();
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 4));
  destination_.queue.has_room = true;
  Collect(Rows("a", 5, 5));
  Settle();
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 4, 5, 3));
}

TEST_F(DestinationTest, InOrderALiveRowWaitsForANewBacklog) {
  parent_.config.catch_up = CatchUp::kInOrder;
  Restart(parent_);
  Connect();
  Settle();
  Import(Rows("a", 3, 4));
  Collect(Rows("a", 5, 5));
  Settle();
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 3, 4, 5));

  destination_.queue.has_room = false;  // Only live rows pass now.
  Collect(Rows("a", 6, 6));
  Settle();
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(DestinationTest, WhatFailedIsSentAgain) {
  int time = 2;
  for (absl::Status* status : {&destination_.accept_status, &destination_.flush_status}) {
    *status = absl::NotFoundError("a code that means something else to the protocol");
    ++time;
    Collect(Rows("a", time, time));
    Settle();
    EXPECT_FALSE(AtParent().connected);
    *status = absl::OkStatus();
    destination_.Drop();
    Connect();
    Settle();
  }
  EXPECT_THAT(destination_.delivered, ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace gapless::replication
