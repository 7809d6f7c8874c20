#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/access/certificates.h"
#include "common/base/host_port.h"

namespace gapless::access {

// The file of --enrolment: all that a site needs to dial its parents. It holds a private key, so no
// error message quotes it.
struct Enrolment {
  static absl::StatusOr<Enrolment> Parse(std::string_view text);
  std::string ToText() const;

  std::string name;
  std::vector<HostPort> parents;
  std::string server_name;  // In the parents' certificates. If empty, the host that is dialled.
  Authorities authorities;  // Of those certificates.
  Identity identity;
};

}  // namespace gapless::access
