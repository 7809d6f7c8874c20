#pragma once

#include <chrono>

#include "common/base/time.h"

namespace gapless {

inline Time WallNow() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }
inline Instant MonotonicNow() { return std::chrono::steady_clock::now(); }

}  // namespace gapless
