#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "common/store/store.h"

namespace gapless::status_page {

// NotFound for a child that the store lacks or has forgotten.
absl::StatusOr<const store::ChildStore*> FindShownChild(const store::ReadView& view,
                                                        const std::string& child);

// Calls `visit` with a null chart, and then for each chart of a shown child.
absl::Status WalkCharts(
    store::Store& store, const std::string& child,
    absl::FunctionRef<void(const store::ChildStore&, const store::Chart*)> visit);

}  // namespace gapless::status_page
