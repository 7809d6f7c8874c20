#pragma once

#include <functional>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/time.h"

namespace gapless {

// Runs a task again and again on a thread of its own, with a pause before each run.
class Periodic {
 public:
  Periodic(Millis pause, std::function<void()> task)
      : thread_([this, pause, task = std::move(task)] {
          while (Pause(pause)) task();
        }) {}

  // Waits for a run that is in progress.
  ~Periodic() {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
    changed_.NotifyOne();
  }

  // Ends the present pause, or the next one. Safe from any thread.
  void Wake() {
    const MutexLock lock(mutex_);
    is_woken_ = true;
    changed_.NotifyOne();
  }

 private:
  // Returns whether to go on.
  bool Pause(Millis pause) {
    const Instant end = MonotonicNow() + pause;
    const MutexLock lock(mutex_);
    while (!is_woken_ && !is_stopping_ && changed_.WaitUntil(mutex_, end)) continue;
    is_woken_ = false;
    return !is_stopping_;
  }

  Mutex mutex_;
  CondVar changed_;
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace gapless
