#include "common/process/shutdown.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/mutex.h"
#include "common/base/status.h"
#include "common/base/units.h"

namespace gapless::process {
namespace {

constexpr Millis kLastWordsTime{100};

sigset_t BlockSignals(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  GAPLESS_CHECK(pthread_sigmask(SIG_BLOCK, &signals, nullptr) == 0);
  return signals;
}

// Returns early on SIGTERM or SIGINT.
void SleepThroughGrace(Millis grace) {
  const sigset_t signals = BlockSignals({SIGTERM, SIGINT});
  const Instant end = MonotonicNow() + grace;
  for (Instant now = MonotonicNow(); now < end; now = MonotonicNow()) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(end - now);
    const timespec left{.tv_sec = seconds.count(),
                        .tv_nsec = std::chrono::nanoseconds(end - now - seconds).count()};
    if (sigtimedwait(&signals, nullptr, &left) > 0) return;
  }
}

[[noreturn]] void ExitAfter(Millis deadline) {
  std::this_thread::sleep_for(deadline);
  // Another thread logs, since a blocked log may be the very reason for the hang.
  std::thread([deadline] {
    LogError("the clean stop took too long; exiting now", {{"deadline", FormatDuration(deadline)}});
  }).detach();
  std::this_thread::sleep_for(kLastWordsTime);
  _exit(EXIT_FAILURE);
}

}  // namespace

// Holds the latest signal until it is taken.
class ShutdownSignal::Mailbox {
 public:
  void Put(int number) {
    const MutexLock lock(mutex_);
    number_ = number;
    filled_.NotifyOne();
  }

  int Take() {
    const MutexLock lock(mutex_);
    while (number_ == 0) filled_.Wait(mutex_);
    return std::exchange(number_, 0);
  }

  void NoteGraceOver() {
    const MutexLock lock(mutex_);
    is_grace_over_ = true;
    filled_.NotifyOne();
  }

  bool AwaitGraceOver(Instant deadline) {
    const MutexLock lock(mutex_);
    while (!is_grace_over_ && filled_.WaitUntil(mutex_, deadline)) {
    }
    return is_grace_over_;
  }

 private:
  Mutex mutex_;
  CondVar filled_;
  int number_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_grace_over_ ABSL_GUARDED_BY(mutex_) = false;
};

void DeferHangups() { BlockSignals({SIGHUP}); }

ShutdownSignal::ShutdownSignal(Millis deadline, Millis grace)
    : mailbox_(std::make_shared<Mailbox>()) {
  GAPLESS_CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  // Detached, so that the deadline also covers what runs after main().
  std::thread([signals = BlockSignals({SIGTERM, SIGINT, SIGHUP}), mailbox = mailbox_, deadline,
               grace] {
    for (int number = SIGHUP; number == SIGHUP;) {
      GAPLESS_CHECK(sigwait(&signals, &number) == 0);
      mailbox->Put(number);
    }
    SleepThroughGrace(grace);
    mailbox->NoteGraceOver();
    ExitAfter(deadline);
  }).detach();
}

std::string_view ShutdownSignal::Wait(const std::function<void()>& on_hangup) const {
  int number = 0;
  while ((number = mailbox_->Take()) == SIGHUP) on_hangup();
  return number == SIGINT ? "SIGINT" : "SIGTERM";
}

bool ShutdownSignal::Pause(Millis time) const {
  return !mailbox_->AwaitGraceOver(MonotonicNow() + time);
}

void ShutdownSignal::EndGrace() const {
  if (Pause(Millis(0))) ::kill(::getpid(), SIGTERM);
}

}  // namespace gapless::process
