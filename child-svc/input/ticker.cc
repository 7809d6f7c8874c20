#include "child-svc/input/ticker.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "child-svc/input/tick_schedule.h"

namespace gapless {

void Ticker::Start(Callback tick) {
  thread_ = std::jthread(
      [this, tick = std::move(tick)](const std::stop_token& stop) { Run(tick, stop); });
}

void Ticker::Run(const Callback& tick, const std::stop_token& stop) {
  TickSchedule schedule(options_.interval, options_.wall_clock(), options_.newest_stored);
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Instant polled = MonotonicNow();
  while (!stop.stop_requested()) {
    if (is_stamp_taken_.exchange(false)) schedule.ShiftPhase();
    const Time now = options_.wall_clock();
    const Instant polled_before = std::exchange(polled, MonotonicNow());
    const std::optional<Time> stamp = schedule.Poll(now);
    // A step forward of the wall clock passes over ticks for which no time went by.
    const int64_t most = (polled - polled_before) / options_.interval + 1;
    skipped_ += std::min(schedule.TakeSkipped(), most);
    if (stamp) {
      tick(*stamp);
    } else {
      stopped.wait_for(lock, stop, schedule.next() - now, [] { return false; });
    }
  }
}

}  // namespace gapless
