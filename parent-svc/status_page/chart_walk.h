#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "common/store/store.h"

namespace gapless {

// NotFound for a child that the store lacks or has forgotten.
absl::StatusOr<const ChildStore*> FindShownChild(const ReadView& view, const std::string& child);

// Calls `visit` with a null chart, and then for each chart of a shown child.
absl::Status WalkCharts(Store& store, const std::string& child,
                        absl::FunctionRef<void(const ChildStore&, const Chart*)> visit);

}  // namespace gapless
