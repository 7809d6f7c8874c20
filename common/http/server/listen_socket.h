#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/base/host_port.h"

namespace gapless::http {

// A non-blocking TCP listener, which shares its port with no other.
struct ListenSocket {
  FileDescriptor fd;
  uint16_t port = 0;

  // Takes the first of the host's addresses that this machine has. Port 0 picks a free one.
  static absl::StatusOr<ListenSocket> Open(const HostPort& address);
};

}  // namespace gapless::http
