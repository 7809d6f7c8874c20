#pragma once

#include <cstdint>

#include "common/tables/disk.h"

namespace gapless {

// Does random things to a store on an empty `disk` and to a plain map, and expects them to agree.
void CheckAgainstModel(tables::Disk& disk, uint64_t seed, int steps);

}  // namespace gapless
