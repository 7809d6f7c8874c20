#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "common/query/chart_scan.h"

namespace gapless::status_page {

// NotFound for a child that the store lacks or has forgotten.
absl::StatusOr<const store::ChildStore*> FindShownChild(const store::ReadView& view,
                                                        const std::string& child);

// query::ScanCharts, for the one child that `scope` names, which must be shown. `visit_child` is
// called whatever the place at which the scan starts.
absl::Status WalkCharts(store::Store& store, const query::ChartScope& scope,
                        absl::FunctionRef<void(const store::ChildStore&)> visit_child,
                        absl::FunctionRef<bool(const query::ChartOutline&)> visit_chart);

}  // namespace gapless::status_page
