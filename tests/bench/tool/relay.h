#pragma once

#include <cstdint>

#include "common/base/time.h"

namespace gapless {

// Relays TCP between two loopback ports, and delays each direction by `delay`. It takes calls at
// once, but holds them until the first "open".
//
// It answers each line of standard input, "open" or any other, with the monotonic clock in
// nanoseconds, the number of calls and the bytes passed in both directions. When the input ends, so
// does the process.
[[noreturn]] void RunRelay(uint16_t port, uint16_t target_port, Millis delay);

}  // namespace gapless
