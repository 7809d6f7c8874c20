#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/http/http.h"
#include "common/query/read_memory.h"
#include "common/replication/status.h"
#include "common/store/store.h"

namespace gapless::server {

// The query parameter max_interval, if it is given.
absl::StatusOr<std::optional<Millis>> MaxIntervalParam(const http::HttpRequest& request);

// GET /api/v1/coverage. `only_child` is as for ServeExport.
absl::StatusOr<http::HttpResponse> ServeCoverage(
    store::Store& store, std::shared_ptr<const replication::NodeStatus> status,
    query::ReadMemory& memory, const http::HttpRequest& request, const std::string& only_child);

}  // namespace gapless::server
