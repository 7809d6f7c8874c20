#include "child-svc/scrape/worker_pool.h"

#include <utility>

namespace gapless::child {

void WorkerPool::Add(std::function<void()> task) {
  bool lacks_thread = false;
  {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    lacks_thread = tasks_.size() > idle_;
  }
  has_work_.NotifyOne();
  if (lacks_thread && threads_.size() < max_threads_) threads_.emplace_back([this] { Work(); });
}

void WorkerPool::Finish() {
  {
    const MutexLock lock(mutex_);
    is_finishing_ = true;
  }
  has_work_.NotifyAll();
  threads_.clear();
}

void WorkerPool::Work() {
  const MutexLock lock(mutex_);
  while (true) {
    ++idle_;
    while (tasks_.empty() && !is_finishing_) has_work_.Wait(mutex_);
    --idle_;
    if (tasks_.empty()) return;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    mutex_.Unlock();
    std::exchange(task, nullptr)();
    mutex_.Lock();
  }
}

}  // namespace gapless::child
