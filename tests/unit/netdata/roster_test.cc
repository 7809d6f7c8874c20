#include "child-svc/netdata/roster.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>
#include <vector>

namespace gapless::child::netdata {
namespace {

TEST(Roster, RefusesAgentsPastTheLimitUntilOneLeaves) {
  Roster roster;
  std::vector<Roster::Seat> seats(Roster::kMaxAgents + 1);
  for (size_t i = 0; i < seats.size(); ++i) {
    seats[i].agent = {std::to_string(i), std::to_string(i)};
    EXPECT_EQ(absl::IsResourceExhausted(roster.Join(seats[i])), i == Roster::kMaxAgents);
  }
  roster.Leave(seats.front());
  EXPECT_TRUE(roster.Join(seats.back()).ok());
}

TEST(Roster, TheLastBytesOfAClosedConnectionDoNotLockItsAgentOut) {
  Roster roster;
  Roster::Seat closed{.agent = {"web", "guid"}};
  Roster::Seat again{.agent = {"web", "guid"}};
  ASSERT_TRUE(roster.Join(closed).ok());
  const std::jthread holder([&] {
    while (closed.challenges == 0) std::this_thread::yield();
    closed.answered = closed.challenges.load();
    roster.Leave(closed);
  });
  EXPECT_TRUE(roster.Join(again).ok());
}

}  // namespace
}  // namespace gapless::child::netdata
