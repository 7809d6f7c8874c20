#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "common/base/host_port.h"

namespace gapless {

// Of one file or one name.
inline constexpr size_t kMaxFoundAddresses = 16384;

// What one look at a file or a DNS name gave.
struct Finding {
  // Empty after a failure, so that the last addresses stay.
  std::optional<std::set<HostPort>> addresses;
  // A file with bad lines has both addresses and a fault.
  std::string fault;

  friend bool operator==(const Finding&, const Finding&) = default;
};

}  // namespace gapless
