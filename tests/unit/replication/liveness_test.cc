#include "common/replication/liveness.h"

#include <gtest/gtest.h>

namespace gapless::replication {
namespace {

using namespace std::chrono_literals;

// Both ends of a stream, on a link without delay.
class LivenessTest : public testing::Test {
 protected:
  LivenessTest() { SendRow(); }

  void Carry(Liveness& from, Liveness& to, Message message) {
    from.Stamp(message, now_);
    if (peer_is_released_ && &from == &sender_) message.clear_next_within_seconds();
    if (is_up_) to.NoteHeard(message, now_);
  }
  void SendRow() {
    Message message;
    message.mutable_batch();
    Carry(sender_, receiver_, message);
    message.mutable_feedback();
    if (is_up_ && is_disk_quick_) Carry(receiver_, sender_, message);
  }
  // Returns the heartbeats that it took.
  int Run(std::chrono::seconds duration, std::chrono::seconds row_interval = 0s) {
    int heartbeats = 0;
    Message heartbeat;
    heartbeat.mutable_heartbeat();
    for (auto passed = 1s; passed <= duration; ++passed) {
      now_ += 1s;
      if (row_interval > 0s && passed % row_interval == 0s) SendRow();
      for (auto [from, to] : {std::pair(&sender_, &receiver_), {&receiver_, &sender_}}) {
        EXPECT_FALSE(is_up_ && from->HasTimedOut(now_));
        if (!from->NeedsHeartbeat(now_)) continue;
        Carry(*from, *to, heartbeat);
        ++heartbeats;
      }
    }
    return heartbeats;
  }

  Instant now_ = Instant() + 1h;
  bool is_up_ = true;
  bool is_disk_quick_ = true;
  bool peer_is_released_ = false;
  Liveness sender_{Role::kSender, now_};
  Liveness receiver_{Role::kReceiver, now_};
};

TEST_F(LivenessTest, ARowAMinuteNeedsNoHeartbeat) {
  Run(2min, 1min);
  EXPECT_EQ(Run(1h, 1min), 0);
}

TEST_F(LivenessTest, RoundsAQuarterOfAnHourApartNeedOnlyTcpsProbes) {
  Run(15min, 15min);
  EXPECT_EQ(Run(2h, 15min), 0);
  EXPECT_TRUE(sender_.NeedsKeepalive(now_));
  is_up_ = false;
  EXPECT_TRUE(receiver_.HasTimedOut(now_ + 18min));
}

TEST_F(LivenessTest, AnIdleStreamNeedsOneEveryFewMinutes) {
  Run(1h);
  EXPECT_LE(Run(1h), 19);
}

TEST_F(LivenessTest, ARowASecondIsGivenUpTwelveSecondsAfterAStall) {
  Run(1h);
  Run(10s, 1s);
  is_up_ = false;
  Run(11s, 1s);
  EXPECT_FALSE(sender_.HasTimedOut(now_) || receiver_.HasTimedOut(now_));
  Run(1s, 1s);
  EXPECT_TRUE(sender_.HasTimedOut(now_) && receiver_.HasTimedOut(now_));
}

TEST_F(LivenessTest, ABatchAfterALongSilenceMustBeAnswered) {
  Run(1h);
  is_disk_quick_ = false;
  SendRow();
  Run(1min);
  is_up_ = false;
  SendRow();
  EXPECT_TRUE(sender_.HasTimedOut(now_ + 13s));
}

TEST_F(LivenessTest, AReleasedPeerHearsEveryTwoSeconds) {
  peer_is_released_ = true;
  receiver_ = {Role::kReceiver, now_};
  sender_ = {Role::kSender, now_};
  Message message;
  message.mutable_heartbeat();
  for (int i = 0; i < 100; ++i, now_ += 2s) {
    Carry(sender_, receiver_, message);
    Carry(receiver_, sender_, message);
    ASSERT_TRUE(receiver_.NeedsHeartbeat(now_ + 2s));
  }
}

TEST_F(LivenessTest, BytesWithoutAMessageCountForTenMinutes) {
  std::chrono::seconds waited{0};
  for (; !receiver_.HasTimedOut(now_ + waited); ++waited) {
    ASSERT_LT(waited, 1h);
    receiver_.NoteTraffic(1000 * waited.count(), {1ms, 1ms}, now_ + waited);
  }
  EXPECT_EQ(waited, 599s + kSilenceTimeout);
}

TEST_F(LivenessTest, ALongRoundTripGivesTimeForLostPackets) {
  receiver_.NoteTraffic(0, {4s, 4s}, now_ + 4s);
  EXPECT_FALSE(receiver_.HasTimedOut(now_ + 33s));
  EXPECT_TRUE(receiver_.HasTimedOut(now_ + 34s));
}

TEST_F(LivenessTest, ItsOwnQueueOnANearLinkDoesNotProlongTheWait) {
  receiver_.NoteTraffic(0, {.least = 300ms, .lately = 2200ms}, now_ + 4s);
  EXPECT_FALSE(receiver_.HasTimedOut(now_ + 11s));
  EXPECT_TRUE(receiver_.HasTimedOut(now_ + 12s));
}

}  // namespace
}  // namespace gapless::replication
