#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/time.h"

namespace gapless::child {

struct TickerOptions {
  Millis interval = std::chrono::seconds(1);
  std::optional<Time> newest_stored;
  std::function<Time()> wall_clock = WallNow;
};

// A thread that follows a TickSchedule. It waits on the monotonic clock, so no step of the wall
// clock stalls it. Stop and the destructor wait only for a tick that is under way.
class Ticker {
 public:
  using Callback = std::function<void(Time stamp)>;

  explicit Ticker(TickerOptions options) : options_(std::move(options)) {}

  void Start(Callback tick);
  void Stop() { thread_ = {}; }

  // Has the thread call TickSchedule::ShiftPhase before its next tick. From any thread.
  void ShiftPhase() { is_stamp_taken_ = true; }
  // The ticks that were too late to run. From any thread.
  uint64_t skipped() const { return skipped_; }

 private:
  void Run(const Callback& tick, const std::stop_token& stop);

  const TickerOptions options_;
  std::atomic<bool> is_stamp_taken_ = false;
  std::atomic<uint64_t> skipped_ = 0;
  std::jthread thread_;
};

}  // namespace gapless::child
