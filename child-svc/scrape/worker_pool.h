#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "common/base/mutex.h"

namespace gapless::child {

// Runs tasks in the order in which they came. It starts a thread only when none is idle.
class WorkerPool {
 public:
  explicit WorkerPool(size_t max_threads) : max_threads_(max_threads) {}
  ~WorkerPool() { Finish(); }

  // These two are for the owner's thread. No task may be added after Finish, which runs all that
  // are left.
  void Add(std::function<void()> task);
  void Finish();

 private:
  void Work();

  const size_t max_threads_;
  std::vector<std::jthread> threads_;
  Mutex mutex_;
  CondVar has_work_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_finishing_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless::child
