#include "common/ctl/interrupt.h"

#include <atomic>
#include <csignal>

namespace gapless::ctl {
namespace {

std::atomic<int> caught_signal = 0;

}  // namespace

void CatchInterrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    // nohup ignores a signal on purpose.
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int caught) { caught_signal = caught; };
    action.sa_flags = SA_RESETHAND;
    ::sigaction(number, &action, nullptr);
  }
}

bool IsInterrupted() { return caught_signal != 0; }

void PassOnInterrupt() {
  if (IsInterrupted()) (void)std::raise(caught_signal);
}

}  // namespace gapless::ctl
