#pragma once

#include <cstddef>
#include <functional>

#include "absl/functional/function_ref.h"

namespace gapless {

// Calls `work` for each number below `count`, perhaps on several threads, and waits for all.
using ParallelFor = std::function<void(size_t count, absl::FunctionRef<void(size_t)> work)>;

inline void SerialFor(size_t count, absl::FunctionRef<void(size_t)> work) {
  for (size_t i = 0; i < count; ++i) work(i);
}

}  // namespace gapless
