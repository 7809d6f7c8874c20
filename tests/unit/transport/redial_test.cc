#include "common/transport/redial.h"

#include <gtest/gtest.h>

namespace gapless::transport {
namespace {

using namespace std::chrono_literals;
using enum replication::DisconnectReason;

class RedialTest : public testing::Test {
 protected:
  Millis Fail(replication::DisconnectReason reason, Reach reach, Millis lasted = 0ms) {
    const Millis pause = redial_.PauseAfter({reason}, reach, now_, now_ + lasted, /*jitter=*/0.5);
    now_ += lasted + pause;
    return pause;
  }
  int DialsIn(Millis duration, replication::DisconnectReason reason, Reach reach) {
    int dials = 0;
    for (const Instant end = now_ + duration; now_ < end; ++dials) Fail(reason, reach);
    return dials;
  }

  Instant now_;
  Redial redial_;
};

TEST_F(RedialTest, ARefusedCallerSettlesAtTwoDialsAnHour) {
  EXPECT_EQ(DialsIn(1h, kRefused, Reach::kHost), 6);
  EXPECT_EQ(DialsIn(10h, kRefused, Reach::kHost), 22);
  Fail(kLink, Reach::kPeer, 1h);
  EXPECT_LT(Fail(kRefused, Reach::kHost), 5s);
}

TEST_F(RedialTest, ARefusalThatLeavesTheConnectionOpenIsTriedEveryFourMinutes) {
  EXPECT_LE(DialsIn(1h, kRefused, Reach::kOpenConnection), 23);
  EXPECT_EQ(Fail(kRefused, Reach::kOpenConnection), 225s);
}

TEST_F(RedialTest, ALinkThatIsDownIsTriedEveryTwoSecondsForEver) {
  DialsIn(24h, kLink, Reach::kNothing);
  EXPECT_LE(Fail(kLink, Reach::kNothing), 2s);
}

TEST_F(RedialTest, APeerThatStaysDownIsTriedOnceAMinute) {
  DialsIn(30s, kLink, Reach::kHost);
  EXPECT_LE(Fail(kLink, Reach::kHost), 2s);
  DialsIn(1h, kLink, Reach::kHost);
  EXPECT_EQ(Fail(kLink, Reach::kHost), 1min);
}

TEST_F(RedialTest, AScheduleIsKept) {
  EXPECT_GE(redial_.PauseAfter({kSchedule, "", 6h}, Reach::kPeer, now_, now_ + 3s, 1), 6h);
}

}  // namespace
}  // namespace gapless::transport
