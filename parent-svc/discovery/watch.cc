#include "parent-svc/discovery/watch.h"

#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace gapless::discovery {

// The state that the watch shares with its thread, which may outlive it.
struct Watch::Shared {
  void Run(Millis pause, const Look& look, const Report& report) {
    const MutexLock lock(mutex);
    while (!has_ended) {
      looking_since = MonotonicNow();
      mutex.Unlock();
      std::optional<Finding> finding = look();
      mutex.Lock();
      looking_since.reset();
      // `report` runs under the lock, so that ~Watch waits for it.
      if (finding && !has_ended) report(*std::move(finding));
      const Instant next_look = MonotonicNow() + pause;
      while (!has_ended) {
        if (!ended.WaitUntil(mutex, next_look)) break;
      }
    }
  }

  Mutex mutex;
  CondVar ended;
  bool has_ended ABSL_GUARDED_BY(mutex) = false;
  std::optional<Instant> looking_since ABSL_GUARDED_BY(mutex);
};

Watch::Watch(Millis pause, Look look, Report report) : shared_(std::make_shared<Shared>()) {
  std::thread([shared = shared_, pause, look = std::move(look), report = std::move(report)] {
    shared->Run(pause, look, report);
  }).detach();
}

Watch::~Watch() {
  const MutexLock lock(shared_->mutex);
  shared_->has_ended = true;
  shared_->ended.NotifyOne();
}

Millis Watch::waiting() const {
  const MutexLock lock(shared_->mutex);
  const Instant now = MonotonicNow();
  return std::chrono::duration_cast<Millis>(now - shared_->looking_since.value_or(now));
}

}  // namespace gapless::discovery
