#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "common/base/host_port.h"

namespace gapless::discovery {

// The most addresses that one source may give.
inline constexpr size_t kMaxFoundAddresses = 16384;

// Each address has the only name under which a child there may supply, or "" for any name.
using NamedAddresses = std::map<HostPort, std::string>;

// The result of one "look": a read of the children file, a lookup of a DNS name, or a change in a
// Service.
struct Finding {
  // Absent if the look failed. The addresses of the last good look then stay in use.
  std::optional<NamedAddresses> addresses;
  // A file with bad lines has both addresses and a fault.
  std::string fault;

  friend bool operator==(const Finding&, const Finding&) = default;
};

}  // namespace gapless::discovery
