#include "common/transport/inbox.h"

#include <gtest/gtest.h>

#include <thread>

#include "common/base/clock.h"

namespace gapless::transport {
namespace {

replication::StreamEvent MessageOfSize(size_t bytes) {
  return {replication::StreamId{1}, replication::MessageReceived{.bytes = bytes}};
}

Instant Never() { return MonotonicNow() + std::chrono::hours(1); }

TEST(Inbox, GathersSmallMessagesUntilTheyAreWorthACommit) {
  Inbox inbox;
  const std::jthread sender([&] {
    for (int i = 0; i < 128; ++i) inbox.Push(MessageOfSize(1024));
  });
  EXPECT_EQ(inbox.Drain(std::nullopt, Never()).size(), 128);
}

TEST(Inbox, StopsGatheringWhenWokenOrAtTheDeadline) {
  Inbox inbox;
  inbox.Push(MessageOfSize(1));
  inbox.Wake();
  EXPECT_EQ(inbox.Drain(std::nullopt, Never()).size(), 1);
  inbox.Push(MessageOfSize(1));
  EXPECT_EQ(inbox.Drain(MonotonicNow(), Never()).size(), 1);
}

}  // namespace
}  // namespace gapless::transport
