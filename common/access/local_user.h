#pragma once

#include <sys/types.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/base/host_port.h"

namespace gapless {

// The user whose socket at `caller`, a numeric address of this machine, is connected to `port`.
// It reads the kernel's whole table of TCP sockets, so it suits only calls that are rare.
absl::StatusOr<uid_t> UserOfCaller(const HostPort& caller, uint16_t port);

// PermissionDenied, with the remedy, unless that user is this process's own or root.
absl::Status CheckCallerIsOwner(const HostPort& caller, uint16_t port);

}  // namespace gapless
