#include "child-svc/input/ticker.h"

#include <algorithm>
#include <utility>

#include "common/base/mutex.h"

namespace gapless::child {
namespace {

void SleepUnlessStopped(Instant deadline, const std::stop_token& stop) {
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

Pacer::Pacer(TickerOptions options, Millis offset)
    : options_(std::move(options)),
      offset_(offset),
      schedule_(options_.interval, options_.wall_clock() - offset,
                options_.newest_stored ? std::optional(*options_.newest_stored - offset)
                                       : std::nullopt) {}

std::optional<Time> Pacer::Poll() {
  const Time now = options_.wall_clock() - offset_;
  const Instant polled_before = std::exchange(polled_, MonotonicNow());
  const std::optional<Time> stamp = schedule_.Poll(now);
  // When the wall clock steps forward, the schedule skips ticks although no time went by. Count
  // only as many as fit in the time that the monotonic clock has measured.
  const int64_t most = (polled_ - polled_before) / options_.interval + 1;
  skipped_ += std::min(schedule_.TakeSkipped(), most);
  next_poll_ = polled_ + (schedule_.next() - now);
  return stamp ? std::optional(*stamp + offset_) : std::nullopt;
}

void Ticker::Start(Callback tick) {
  thread_ = std::jthread(
      [this, tick = std::move(tick)](const std::stop_token& stop) { Run(tick, stop); });
}

void Ticker::Run(const Callback& tick, const std::stop_token& stop) {
  Pacer pacer(options_);
  while (!stop.stop_requested()) {
    if (is_stamp_taken_.exchange(false)) pacer.ShiftPhase();
    const std::optional<Time> stamp = pacer.Poll();
    skipped_ += pacer.TakeSkipped();
    if (stamp) {
      tick(*stamp);
    } else {
      SleepUnlessStopped(pacer.next_poll(), stop);
    }
  }
}

}  // namespace gapless::child
