#pragma once

#include <cstddef>
#include <string>

#include "common/http/http.h"
#include "common/query/read_memory.h"
#include "common/store/store.h"

namespace gapless::server {

inline constexpr const char* kPrometheusText = "text/plain; version=0.0.4; charset=utf-8";

// The value of a query parameter that may be given at most once. Empty if it is not given.
absl::StatusOr<std::string> SingleParam(const http::HttpRequest& request, const std::string& name);

// GET /api/v1/export. Here and below, `only_child` is the child that the caller's credential is
// confined to, or empty if the caller may read every child.
absl::StatusOr<http::HttpResponse> ServeExport(store::Store& store, query::ReadMemory& memory,
                                               const http::HttpRequest& request,
                                               const std::string& only_child);

// POST /api/v1/read.
absl::StatusOr<http::HttpResponse> ServeRemoteRead(store::Store& store, query::ReadMemory& memory,
                                                   http::HttpRequest& request, size_t max_samples,
                                                   const std::string& only_child);

}  // namespace gapless::server
