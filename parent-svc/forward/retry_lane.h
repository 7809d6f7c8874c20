#pragma once

#include <random>
#include <thread>

#include "parent-svc/forward/lane_context.h"

namespace gapless::forward {

// Tries single samples of what is set aside, for as long as it lives. Once the receiver takes one,
// all that is set aside of that series is queued again. It also sends the metrics' type and help.
class RetryLane {
 public:
  explicit RetryLane(const LaneContext& context);
  ~RetryLane() { client_.Cancel(); }

 private:
  // These three return how long to pause.
  absl::StatusOr<Millis> Step();
  absl::StatusOr<Millis> Try(const ReceiverLedger::Retry& retry);
  absl::StatusOr<Millis> Probe();
  TimeRange SecondPlace(const ReceiverLedger::Retry& retry);

  const LaneContext context_;
  HttpReceiverClient client_;
  Delivery delivery_;
  Instant next_probe_;
  std::minstd_rand random_{std::random_device()()};
  std::jthread thread_;
};

}  // namespace gapless::forward
