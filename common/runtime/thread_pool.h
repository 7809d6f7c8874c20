#pragma once

#include <cstddef>

#include "common/base/parallel_for.h"

namespace gapless::runtime {

// The caller works too, and `helpers` threads join in as they wake. They last as long as the
// result.
ParallelFor NewThreadPool(size_t helpers);

}  // namespace gapless::runtime
