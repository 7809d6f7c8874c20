#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace gapless::transport {

// How many bytes have arrived on this process's TCP connections. gRPC hands over only whole
// messages, and on a thin link one of those can take longer than a silent peer is waited for.
// The sockets are looked at once, when they are first asked about.
class SocketTraffic {
 public:
  // `peer` is HOST:PORT with a numeric host. Several connections to it are added up.
  uint64_t BytesFrom(const std::string& peer);

 private:
  std::optional<std::map<std::string, uint64_t>> bytes_;
};

}  // namespace gapless::transport
