#include "parent-svc/discovery/watch.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/clock.h"

namespace gapless {

struct Watch::Shared {
  std::mutex mutex;
  std::condition_variable ended;
  bool has_ended = false;
  std::optional<Instant> looking_since;
};

Watch::Watch(Millis pause, Look look, Take take) : shared_(std::make_shared<Shared>()) {
  std::thread([shared = shared_, pause, look = std::move(look), take = std::move(take)] {
    std::unique_lock lock(shared->mutex);
    while (!shared->has_ended) {
      shared->looking_since = MonotonicNow();
      lock.unlock();
      std::optional<Finding> finding = look();
      lock.lock();
      shared->looking_since.reset();
      if (finding && !shared->has_ended) take(*std::move(finding));
      shared->ended.wait_for(lock, pause, [&] { return shared->has_ended; });
    }
  }).detach();
}

Watch::~Watch() {
  const std::lock_guard lock(shared_->mutex);
  shared_->has_ended = true;
  shared_->ended.notify_one();
}

Millis Watch::waiting() const {
  const std::lock_guard lock(shared_->mutex);
  const Instant now = MonotonicNow();
  return std::chrono::duration_cast<Millis>(now - shared_->looking_since.value_or(now));
}

}  // namespace gapless
