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
// The deadline runs from SIGTERM or SIGINT, also during start-up. A process that is still there
// when it passes ends with the exit code 1.
class ShutdownSignal {
 public:
  explicit ShutdownSignal(Millis deadline = kStopDeadline);

  // Blocks until SIGTERM or SIGINT has come, and returns that name. Meanwhile calls `on_hangup` for
  // each SIGHUP, even one from before the call. Several in quick succession may count as one.
  std::string_view Wait(const std::function<void()>& on_hangup = [] {}) const;

 private:
  class Mailbox;

  std::shared_ptr<Mailbox> mailbox_;
};

}  // namespace gapless::process
