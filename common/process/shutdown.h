#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "common/base/time.h"

namespace gapless::process {

inline constexpr Millis kStopDeadline{4500};

// Keeps SIGHUP from ending the process before there is a ShutdownSignal, which then receives it.
void DeferHangups();

// Takes over SIGTERM, SIGINT and SIGHUP, and ignores SIGPIPE. Make it before any thread, since only
// threads that start later inherit the blocked signals.
//
// SIGTERM or SIGINT begins the grace, also during start-up, and a second one cuts it short. The
// deadline runs from its end. A process that is still there when that passes ends with the exit
// code 1.
class ShutdownSignal {
 public:
  explicit ShutdownSignal(Millis deadline = kStopDeadline, Millis grace = {});

  // Blocks until SIGTERM or SIGINT has come, and returns that name. Meanwhile calls `on_hangup` for
  // each SIGHUP, even one from before the call. Several in quick succession may count as one.
  std::string_view Wait(const std::function<void()>& on_hangup = [] {}) const;

  // After Wait. Sleeps for `time` or to the end of the grace, and returns whether that still lasts.
  bool Pause(Millis time) const;
  void EndGrace() const;

 private:
  class Mailbox;

  std::shared_ptr<Mailbox> mailbox_;
};

}  // namespace gapless::process
