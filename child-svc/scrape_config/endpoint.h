#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "child-svc/scrape_config/config.h"
#include "common/http/client/endpoint.h"

namespace gapless::child {

// How to call `url` with these settings. An error does not repeat the URL.
absl::StatusOr<http::HttpEndpoint> EndpointOf(const HttpSettings& settings, const std::string& url);

}  // namespace gapless::child
