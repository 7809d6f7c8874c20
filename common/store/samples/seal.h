#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "common/store/child_store.h"

// Sealing moves samples from the head into blocks. A pass seals a child's parts a few at a time,
// and then deletes the log records that it has made redundant.
namespace gapless {

absl::Status SealPart(ChildStore& child, Part& part);

// The head is large enough for good blocks, or takes too much memory.
bool SealIsDue(ChildStore& child);

// Does nothing while a pass is under way, or when the log is empty.
void BeginSealPass(ChildStore& child);

// Goes on with the pass, if there is one, for about `samples` samples, or fewer if they are large.
absl::Status ContinueSealPass(ChildStore& child, size_t samples);

}  // namespace gapless
