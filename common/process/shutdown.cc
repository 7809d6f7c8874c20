#include "common/process/shutdown.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <thread>
#include <utility>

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

 private:
  Mutex mutex_;
  CondVar filled_;
  int number_ ABSL_GUARDED_BY(mutex_) = 0;
};

void DeferHangups() { BlockSignals({SIGHUP}); }

ShutdownSignal::ShutdownSignal(Millis deadline) : mailbox_(std::make_shared<Mailbox>()) {
  GAPLESS_CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  // Detached, so that the deadline also covers what runs after main().
  std::thread([signals = BlockSignals({SIGTERM, SIGINT, SIGHUP}), mailbox = mailbox_, deadline] {
    for (int number = SIGHUP; number == SIGHUP;) {
      GAPLESS_CHECK(sigwait(&signals, &number) == 0);
      mailbox->Put(number);
    }
    ExitAfter(deadline);
  }).detach();
}

std::string_view ShutdownSignal::Wait(const std::function<void()>& on_hangup) const {
  int number = 0;
  while ((number = mailbox_->Take()) == SIGHUP) on_hangup();
  return number == SIGINT ? "SIGINT" : "SIGTERM";
}

}  // namespace gapless::process
