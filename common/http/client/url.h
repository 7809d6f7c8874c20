#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/host_port.h"

namespace gapless::http {

// An http or https URL, in parts.
struct Url {
  std::string origin;  // The scheme, the host and a port that is not the scheme's own.
  HostPort address;
  std::string path;
  // These may be secret.
  std::string query;  // With its question mark.
  std::string user;
  std::string password;

  // An error does not repeat `text`.
  static absl::StatusOr<Url> Parse(const std::string& text);

  friend bool operator==(const Url&, const Url&) = default;
};

// Escapes all but letters, digits, "-_.~" and `also_plain`.
std::string PercentEscaped(std::string_view text, const char* also_plain = "");

}  // namespace gapless::http
