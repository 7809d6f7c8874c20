#pragma once

#include "absl/status/status.h"
#include "common/store/contents.h"

namespace gapless::store {

// For a few bad blocks, which need no rebuild: the block index says what they held. It makes the
// tables skip them, and stages their loss. In a store that cannot be written, the ledgers change in
// memory alone. After an error, reload the contents.
absl::Status RepairHoles(Contents& contents);

}  // namespace gapless::store
