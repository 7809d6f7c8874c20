#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/time.h"

namespace gapless {

// Runs a task on a thread of its own, with a pause before each run, for as long as it lives.
class Periodic {
 public:
  Periodic(Millis pause, std::function<void()> task)
      : thread_([this, pause, task = std::move(task)](const std::stop_token& stop) {
          while (Pause(pause, stop)) task();
        }) {}

  // Ends the present pause, or the next one. Safe from any thread.
  void Wake() {
    const std::lock_guard lock(mutex_);
    is_woken_ = true;
    woken_.notify_one();
  }

 private:
  // Returns whether to go on.
  bool Pause(Millis pause, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, pause, [&] { return is_woken_; });
    is_woken_ = false;
    return !stop.stop_requested();
  }

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;
  std::jthread thread_;
};

}  // namespace gapless
