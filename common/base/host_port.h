#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gapless {

struct HostPort {
  std::string host;  // A name or an address, without brackets.
  uint16_t port = 0;

  // Reads "HOST:PORT" or "[IPV6]:PORT".
  static std::optional<HostPort> Parse(std::string_view text);
  std::string ToString() const;

  // By its spelling alone: "localhost", 127.0.0.0/8 or ::1.
  bool IsLoopback() const;

  friend auto operator<=>(const HostPort&, const HostPort&) = default;
};

}  // namespace gapless
