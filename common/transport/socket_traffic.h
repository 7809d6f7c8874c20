#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/replication/liveness.h"

namespace gapless::transport {

// What the kernel knows of this process's TCP connections. gRPC hands over only whole messages, and
// says nothing of what they cost. The sockets are looked at once, when they are first asked about.
class SocketTraffic {
 public:
  struct Figures {
    uint64_t received = 0;
    // In both directions, with what was sent again, and with the headers of TCP and IP.
    uint64_t on_link = 0;
    replication::RoundTrip round_trip;
    std::vector<int> sockets;
  };

  // `peer` is HOST:PORT, and several connections to it are added up. A host that is a name stands
  // for any host.
  Figures With(const std::string& peer);
  // Has TCP probe those connections after each such silence, for a quarter of a heartbeat's bytes.
  void KeepAlive(const std::string& peer, Millis idleness);

 private:
  std::optional<std::map<std::string, Figures>> figures_;
};

}  // namespace gapless::transport
