#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/store/child_store.h"

namespace gapless {

// Rewrites the first block of `metric` that ends after `time`, behind the back of all bookkeeping
// and with good checksums, as a fault in memory would. `edit` may leave it empty.
absl::Status SpoilBlock(store::ChildStore& child, std::string_view metric, Time time,
                        absl::FunctionRef<void(Columns&)> edit);

}  // namespace gapless
