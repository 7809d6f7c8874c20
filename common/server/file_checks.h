#pragma once

#include <string>

#include "common/access/options.h"
#include "common/http/client/endpoint.h"
#include "common/server/loading.h"

// What --check does with the files that a running service watches, or reads at each use.
namespace gapless::server {

// The service's own certificate, authorities and tokens.
void CheckAccessFiles(const access::AccessOptions& options, Loading& loading);

// The secrets and certificates for a server to call. Each fault begins with `owner`.
void CheckEndpointFiles(const std::string& owner, const http::HttpEndpoint& endpoint,
                        Loading& loading);

}  // namespace gapless::server
