#pragma once

namespace gapless::ctl {

// From now on the first SIGINT, SIGTERM or SIGHUP only sets IsInterrupted, so that the call under
// way is cancelled and no half-written file stays. A second of its kind ends the process.
void CatchInterrupts();
bool IsInterrupted();

// Ends the process by the signal that was caught, if any. Only that stops a shell's loop too.
void PassOnInterrupt();

}  // namespace gapless::ctl
