#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include "child-svc/input/tick_schedule.h"
#include "common/base/clock.h"
#include "common/base/time.h"

namespace gapless::child {

struct TickerOptions {
  Millis interval = std::chrono::seconds(1);
  std::optional<Time> newest_stored;
  std::function<Time()> wall_clock = WallNow;
};

// Follows a TickSchedule by the two clocks. Its waits are on the monotonic one, so no step of the
// wall clock stalls it.
class Pacer {
 public:
  // Each stamp comes `offset` after that of a schedule without one.
  explicit Pacer(TickerOptions options, Millis offset = {});

  // The stamp of the tick that is due, if any.
  std::optional<Time> Poll();
  // After a Poll.
  Instant next_poll() const { return next_poll_; }
  // The ticks since the last call that were too late to run.
  uint64_t TakeSkipped() { return std::exchange(skipped_, 0); }
  void ShiftPhase() { schedule_.ShiftPhase(); }

 private:
  const TickerOptions options_;
  const Millis offset_;
  TickSchedule schedule_;
  Instant polled_ = MonotonicNow();
  Instant next_poll_;
  uint64_t skipped_ = 0;
};

// A thread that follows a Pacer. Stop and the destructor wait only for a tick that is under way.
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
