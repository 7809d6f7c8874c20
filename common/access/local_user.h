#pragma once

#include <sys/types.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/base/host_port.h"

namespace gapless::access {

// The user whose socket at `caller`, a numeric address of this machine, is connected to `port`.
// It reads the kernel's whole table of TCP sockets, so it suits only calls that are rare.
absl::StatusOr<uid_t> UserOfCaller(const HostPort& caller, uint16_t port);

// Returns PermissionDenied unless UserOfCaller is root, or the user that this process runs as.
absl::Status CheckCallerIsOwner(const HostPort& caller, uint16_t port);

}  // namespace gapless::access
