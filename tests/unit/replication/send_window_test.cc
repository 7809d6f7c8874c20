#include "common/replication/send/send_window.h"

#include <gtest/gtest.h>

#include <deque>

namespace gapless::replication {
namespace {

using std::chrono::seconds;
using Seconds = std::chrono::duration<double>;

constexpr Instant kStart = Instant() + std::chrono::hours(1);
constexpr size_t kCapacity = size_t{8} << 20;
constexpr double kMegabit = 125'000;
const ReplicationConfig kConfig;

// A sender with an endless backlog, behind a link of limited rate with an unlimited queue.
class ModelledLink {
 public:
  struct Figures {
    double bytes_per_second = 0;
    double longest_queueing_seconds = 0;
  };

  explicit ModelledLink(Millis round_trip) : round_trip_(round_trip) {}

  SendWindow& window() { return window_; }

  Figures Run(Millis duration, double bytes_per_second) {
    Figures figures;
    for (const Instant end = now_ + duration; now_ < end; now_ += Millis(1)) {
      for (; !acks_.empty() && acks_.front().first <= now_; acks_.pop_front()) {
        EXPECT_TRUE(window_.Acknowledge(window_.acknowledged() + 1, {}, now_).ok());
        figures.bytes_per_second +=
            static_cast<double>(acks_.front().second) / Seconds(duration).count();
      }
      while (window_.HasRoomForBackfill() && window_.paced_until() <= now_) {
        const size_t bytes = window_.batch_bytes();
        window_.NoteSent(Lane::kBackfill, bytes, now_, now_);
        const Seconds on_the_wire(static_cast<double>(bytes) / bytes_per_second);
        busy_until_ = std::max(busy_until_, now_) +
                      std::chrono::duration_cast<Instant::duration>(on_the_wire);
        acks_.emplace_back(busy_until_ + round_trip_, bytes);
      }
      // What a live row that was sent now would wait.
      figures.longest_queueing_seconds =
          std::max(figures.longest_queueing_seconds, Seconds(busy_until_ - now_).count());
    }
    return figures;
  }

 private:
  const Millis round_trip_;
  LinkMeasure measure_;
  SendWindow window_{kConfig, kCapacity, measure_};
  Instant now_ = kStart;
  Instant busy_until_;
  std::deque<std::pair<Instant, size_t>> acks_;
};

TEST(SendWindow, FillsASlowLinkAndQueuesForAboutASecond) {
  for (const Millis round_trip : {Millis(2), Millis(100), Millis(600)}) {
    SCOPED_TRACE(round_trip.count());
    ModelledLink link(round_trip);
    EXPECT_LT(link.Run(seconds(5), kMegabit).longest_queueing_seconds, 1.25);
    const auto steady = link.Run(seconds(60), kMegabit);
    EXPECT_LT(steady.longest_queueing_seconds, 1.25);
    EXPECT_GT(steady.bytes_per_second, 0.98 * kMegabit);
  }
}

TEST(SendWindow, FollowsALinkThatSlowsDownAndSpeedsUp) {
  ModelledLink link(Millis(20));
  link.Run(seconds(10), 10 * kMegabit);
  link.Run(seconds(20), kMegabit);
  EXPECT_LT(link.Run(seconds(20), kMegabit).longest_queueing_seconds, 1.25);
  link.Run(seconds(3), 100 * kMegabit);
  EXPECT_GT(link.Run(seconds(10), 100 * kMegabit).bytes_per_second, 98 * kMegabit);
}

TEST(SendWindow, KeepsToTheReceiversRate) {
  ModelledLink link(Millis(2));
  v1::Allowance allowance;
  allowance.set_backfill_bytes_per_second(50'000);
  link.window().Allow(allowance);
  EXPECT_NEAR(link.Run(seconds(60), 100 * kMegabit).bytes_per_second, 50'000, 1000);
}

TEST(SendWindow, LeavesHalfOfTheBufferToLiveRows) {
  LinkMeasure measure;
  SendWindow window(kConfig, kMinBufferBytes, measure);
  window.NoteSent(Lane::kLive, kMinBufferBytes / 2 - 1, kStart, kStart);
  EXPECT_TRUE(window.HasRoomForBackfill());
  window.NoteSent(Lane::kLive, 1, kStart, kStart);
  EXPECT_FALSE(window.HasRoomForBackfill());
  window.NoteSent(Lane::kLive, kMaxMessageBytes, kStart, kStart);
  EXPECT_TRUE(window.HasRoomForLive());
  window.NoteSent(Lane::kLive, 1, kStart, kStart);
  EXPECT_FALSE(window.HasRoomForLive());
}

TEST(SendWindow, RefusesAnAcknowledgementOfWhatIsNotInFlight) {
  LinkMeasure measure;
  SendWindow window(kConfig, kCapacity, measure);
  window.NoteSent(Lane::kLive, 10, kStart, kStart);
  EXPECT_FALSE(window.Acknowledge(2, {}, kStart).ok());
  EXPECT_TRUE(window.Acknowledge(1, {}, kStart).ok());
  EXPECT_FALSE(window.Acknowledge(0, {}, kStart).ok());
}

}  // namespace
}  // namespace gapless::replication
