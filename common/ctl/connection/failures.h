#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "common/ctl/connection/options.h"

// What calls over gRPC and over HTTP share. Both fail as Unavailable only if the service did not
// answer.
namespace gapless::ctl {

// Called several times a second while a call waits. An error cancels the call, and is its result.
using KeepWaiting = std::function<absl::Status()>;

// `account` is that of gRPC or of curl. The result names the likely cause, and the remedy.
absl::Status Unreachable(const HostPort& address, const std::string& account,
                         const ConnectionOptions& options);

// The service's own error, with the remedy in this program's terms.
absl::Status Refused(absl::StatusCode code, const std::string& message,
                     const ConnectionOptions& options);

}  // namespace gapless::ctl
