#pragma once

#include <span>
#include <string>

#include "common/store/store.h"

namespace gapless::store {

// Makes priority parts of those that have a series which a selector chooses, and of no others. A
// series cannot leave its part, so the others of that part go with it.
absl::Status ChoosePriorityParts(Store& store, const std::string& child,
                                 std::span<const Selector> selectors);

}  // namespace gapless::store
