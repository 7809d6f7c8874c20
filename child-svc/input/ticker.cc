#include "child-svc/input/ticker.h"

#include <algorithm>
#include <utility>

#include "child-svc/input/tick_schedule.h"
#include "common/base/mutex.h"

namespace gapless::child {
namespace {

void SleepUnlessStopped(Millis pause, const std::stop_token& stop) {
  const Instant deadline = MonotonicNow() + pause;
  Mutex mutex;
  CondVar stopped;
  const std::stop_callback wake(stop, [&] {
    const MutexLock lock(mutex);
    stopped.NotifyOne();
  });
  const MutexLock lock(mutex);
  while (!stop.stop_requested()) {
    if (!stopped.WaitUntil(mutex, deadline)) return;
  }
}

}  // namespace

void Ticker::Start(Callback tick) {
  thread_ = std::jthread(
      [this, tick = std::move(tick)](const std::stop_token& stop) { Run(tick, stop); });
}

void Ticker::Run(const Callback& tick, const std::stop_token& stop) {
  TickSchedule schedule(options_.interval, options_.wall_clock(), options_.newest_stored);
  Instant polled = MonotonicNow();
  while (!stop.stop_requested()) {
    if (is_stamp_taken_.exchange(false)) schedule.ShiftPhase();
    const Time now = options_.wall_clock();
    const Instant polled_before = std::exchange(polled, MonotonicNow());
    const std::optional<Time> stamp = schedule.Poll(now);
    // When the wall clock steps forward, the schedule skips ticks although no time went by. Count
    // only as many as fit in the time that the monotonic clock has measured.
    const int64_t most = (polled - polled_before) / options_.interval + 1;
    skipped_ += std::min(schedule.TakeSkipped(), most);
    if (stamp) {
      tick(*stamp);
    } else {
      SleepUnlessStopped(schedule.next() - now, stop);
    }
  }
}

}  // namespace gapless::child
