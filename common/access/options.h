#pragma once

#include <string>

#include "common/flags/flags.h"

namespace gapless::access {

// An empty string means that the flag was not given.
struct AccessOptions {
  std::string cert_file;
  std::string key_file;
  std::string ca_file;
  std::string server_name;
  std::string sibling_server_name;  // In its place for siblings, unless it is empty.
  bool requires_client_certificate = false;
  std::string token_file;
  std::string peer_token_file;
  std::string enrolment_file;  // Only a child has the flag.
  bool insecure = false;
};

// Also adds a check that a listener off loopback has TLS and credentials, or --insecure. The check
// reads both addresses after all flags have been parsed.
void AddAccessFlags(flags::FlagSet& flags, AccessOptions& options, const HostPort& grpc_listen,
                    const HostPort& http_listen);

}  // namespace gapless::access
