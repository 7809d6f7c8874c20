#pragma once

#include <string>

#include "common/flags/flags.h"

namespace gapless {

// An empty text is an absent setting.
struct AccessOptions {
  std::string cert_file;
  std::string key_file;
  std::string ca_file;
  std::string server_name;
  bool requires_client_certificate = false;
  std::string token_file;
  std::string peer_token_file;
  bool insecure = false;
};

// Also checks that the listeners, which other flags set, are safe with these.
void AddAccessFlags(FlagSet& flags, AccessOptions& options, const HostPort& grpc_listen,
                    const HostPort& http_listen);

}  // namespace gapless
