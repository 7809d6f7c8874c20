#pragma once

#include <memory>

#include "common/tables/tables.h"

namespace gapless::tables {

// Tables that keep what is written in memory, and leave `base` as it is. No cursor may be in use
// during a write.
std::unique_ptr<Tables> WithWritesInMemory(std::unique_ptr<Tables> base);

}  // namespace gapless::tables
