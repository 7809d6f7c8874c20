#include "child-svc/input/tick_schedule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

namespace gapless::child {
namespace {

using ::testing::ElementsAre;
using namespace std::chrono_literals;

constexpr Time At(int64_t millis) { return FromUnixMillis(millis); }

// Polls as a thread would that wakes 3 ms late, until `count` ticks were due.
std::vector<int64_t> Follow(TickSchedule& schedule, Time& now, size_t count) {
  std::vector<int64_t> stamps;
  while (stamps.size() < count) {
    if (const std::optional<Time> stamp = schedule.Poll(now)) {
      stamps.push_back(ToUnixMillis(*stamp));
    } else {
      EXPECT_LE(schedule.next() - now, 2s);
      now = schedule.next() + 3ms;
    }
  }
  return stamps;
}

TEST(TickSchedule, StampsTicksWithMultiplesOfTheInterval) {
  Time now = At(10'250);
  TickSchedule schedule(1s, now, At(9'123));
  EXPECT_THAT(Follow(schedule, now, 3), ElementsAre(11'000, 12'000, 13'000));
}

TEST(TickSchedule, SkipsMissedTicks) {
  TickSchedule schedule(1s, At(0), std::nullopt);
  EXPECT_EQ(schedule.Poll(At(5'500)), At(5'000));
  EXPECT_EQ(schedule.TakeSkipped(), 4);
  EXPECT_EQ(schedule.Poll(At(5'500)), std::nullopt);
  EXPECT_EQ(schedule.TakeSkipped(), 0);
  EXPECT_EQ(schedule.Poll(At(6'501)), std::nullopt);
  EXPECT_EQ(schedule.TakeSkipped(), 1);
  EXPECT_EQ(schedule.next(), At(7'000));
}

TEST(TickSchedule, WaitsOutASmallStepBack) {
  TickSchedule schedule(1s, At(0), std::nullopt);
  EXPECT_EQ(schedule.Poll(At(5'000)), At(5'000));
  Time now = At(4'200);
  EXPECT_THAT(Follow(schedule, now, 1), ElementsAre(6'000));
}

TEST(TickSchedule, NeverRepeatsAStampThroughClockSteps) {
  Time now = At(1'700'000'000'000);
  TickSchedule schedule(1s, now, std::nullopt);
  std::set<int64_t> seen;
  constexpr Millis kYear = 24h * 365;
  for (const Millis step : std::vector<Millis>{0h, -1h, kYear, -kYear, -3h, kYear, -1500ms}) {
    now += step;
    const Time start = now;
    for (const int64_t stamp : Follow(schedule, now, 7200)) ASSERT_TRUE(seen.insert(stamp).second);
    EXPECT_LE(now - start, 2h + 3s);
  }
}

TEST(TickSchedule, StartsBesideSamplesOfTheFuture) {
  Time now = At(10'250);
  TickSchedule schedule(1s, now, At(99'001));
  EXPECT_THAT(Follow(schedule, now, 2), ElementsAre(11'002, 12'002));
}

TEST(TickSchedule, StepsBackToAPhaseThatNeitherRunUsed) {
  for (const auto& [newest, expected] : {std::pair{9'001, 1'002}, std::pair{9'999, 1'001}}) {
    TickSchedule schedule(1s, At(10'250), At(newest));
    Time now = At(500);
    EXPECT_THAT(Follow(schedule, now, 1), ElementsAre(expected));
  }
}

TEST(TickSchedule, ShiftsOnRequestWithoutAnExtraTick) {
  Time now = At(250);
  TickSchedule schedule(1s, now, std::nullopt);
  EXPECT_THAT(Follow(schedule, now, 1), ElementsAre(1'000));
  schedule.ShiftPhase();
  EXPECT_THAT(Follow(schedule, now, 2), ElementsAre(2'001, 3'001));
}

}  // namespace
}  // namespace gapless::child
