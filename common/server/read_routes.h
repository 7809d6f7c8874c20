#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "common/http/http.h"
#include "common/query/query.h"
#include "common/query/read_memory.h"
#include "common/store/store.h"

namespace gapless::server {

inline constexpr const char* kPrometheusText = "text/plain; version=0.0.4; charset=utf-8";

// The value of a query parameter that may be given at most once. Empty if it is not given.
absl::StatusOr<std::string> SingleParam(const http::HttpRequest& request, const std::string& name);

// Whether the parameter `format` is csv. It may also be absent, or `usual`.
absl::StatusOr<bool> AsksForCsv(const http::HttpRequest& request, std::string_view usual);
void OfferAsCsv(std::string_view file_name, http::HttpResponse& response);

// A query, with the memory that answering it takes.
struct ChargedQuery {
  std::shared_ptr<query::Charge> regexes;
  std::shared_ptr<query::Charge> working;
  query::Query query;
};

// From the parameters child, match[], start and end. Here and below, `only_child` is the child that
// the caller's credential is confined to, or empty if the caller may read every child.
absl::StatusOr<ChargedQuery> QueryParams(store::Store& store, query::ReadMemory& memory,
                                         const http::HttpRequest& request,
                                         const std::string& only_child, size_t working_bytes);

// GET /api/v1/export.
absl::StatusOr<http::HttpResponse> ServeExport(store::Store& store, query::ReadMemory& memory,
                                               const http::HttpRequest& request,
                                               const std::string& only_child);

// POST /api/v1/read.
absl::StatusOr<http::HttpResponse> ServeRemoteRead(store::Store& store, query::ReadMemory& memory,
                                                   http::HttpRequest& request, size_t max_samples,
                                                   const std::string& only_child);

}  // namespace gapless::server
