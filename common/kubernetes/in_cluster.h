#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/http/client/endpoint.h"

// What a pod is told of its cluster. KUBERNETES_SERVICE_ACCOUNT_DIR names the directory of its
// token, ca.crt and namespace, if that is not where the kubelet mounts them.
namespace gapless::kubernetes {

// Opens no file. The token is read for each call, so it may rotate.
absl::StatusOr<http::HttpEndpoint> InClusterServer();

absl::StatusOr<std::string> OwnNamespace();

}  // namespace gapless::kubernetes
