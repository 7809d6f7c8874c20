#pragma once

#include <optional>
#include <string>

#include "common/access/options.h"
#include "common/base/host_port.h"
#include "common/flags/flags.h"

namespace gapless::child::netdata {

struct Options {
  std::optional<HostPort> listen;
  std::string key_file;
};

// Also adds a check that the listener has keys and, off loopback, TLS or --insecure. The check
// reads `access` after all flags have been parsed.
void AddFlags(flags::FlagSet& flags, Options& options, const access::AccessOptions& access);

}  // namespace gapless::child::netdata
