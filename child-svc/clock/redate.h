#pragma once

#include <string>

#include "common/model/write_batch.h"
#include "common/store/store.h"

namespace gapless::child {

// Writes the samples of the undated child `from` to `sink`, with their correction, and then removes
// that child. `own_child` is the one that `sink` writes to. It may be repeated after a crash.
absl::Status Redate(store::Store& store, const std::string& from, const std::string& own_child,
                    SampleSink& sink);

}  // namespace gapless::child
