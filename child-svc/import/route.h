#pragma once

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "common/http/http.h"

namespace gapless::child {

// Answers POST /api/v1/import.
absl::StatusOr<http::HttpResponse> ServeImport(const Intake& intake, http::HttpRequest& request);

}  // namespace gapless::child
