#pragma once

#include "absl/status/statusor.h"
#include "common/http/client/endpoint.h"

// These read the files that have the secrets. No error shows one.
namespace gapless::http {

// The endpoint's headers, its credentials among them.
absl::StatusOr<HttpHeaders> PrivateHeaders(const HttpEndpoint& endpoint);

absl::StatusOr<HttpHeaders> ProxyHeaders(const HttpEndpoint& endpoint);

}  // namespace gapless::http
