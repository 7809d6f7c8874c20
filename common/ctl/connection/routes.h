#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/ctl/connection/options.h"
#include "common/http/client/stream.h"

namespace gapless::ctl {

// Calls one of the service's HTTP routes. `target` is a path, with its query. Any answer but a 2xx
// is an error, which has the answer's text. A 503, which is worth another try, is
// ResourceExhausted.
absl::Status CallRoute(const ConnectionOptions& options, const std::string& target,
                       const http::Streams& streams);

}  // namespace gapless::ctl
