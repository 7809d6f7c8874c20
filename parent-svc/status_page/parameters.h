#pragma once

#include <cstddef>
#include <string>

#include "common/http/http.h"
#include "parent-svc/status_page/chart_list.h"
#include "parent-svc/status_page/fleet_view.h"
#include "parent-svc/status_page/plot.h"

// What the page's routes take. `only_child` is the child to which the credential is bound, if any.
namespace gapless::status_page {

absl::StatusOr<std::string> ChildParam(const http::HttpRequest& request,
                                       const std::string& only_child);
absl::StatusOr<size_t> ColumnsParam(const http::HttpRequest& request);
// Never empty.
absl::StatusOr<TimeRange> RangeParams(const http::HttpRequest& request);

absl::StatusOr<FleetQuery> FleetParams(const http::HttpRequest& request,
                                       const std::string& only_child);
absl::StatusOr<ChartQuery> ChartListParams(const http::HttpRequest& request,
                                           const std::string& only_child);
absl::StatusOr<PlotQuery> PlotParams(const http::HttpRequest& request,
                                     const std::string& only_child);

}  // namespace gapless::status_page
