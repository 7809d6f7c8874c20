#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/access/certificates.h"
#include "common/base/host_port.h"
#include "common/flags/flags.h"

namespace gapless::ctl {

// Which service to call, and as whom. An empty text is an absent setting.
struct ConnectionOptions {
  HostPort server;
  std::optional<HostPort> http_server;
  std::string ca_file;  // With it, calls go over TLS.
  std::string cert_file;
  std::string key_file;
  std::string server_name;
  std::string token_file;
  bool insecure = false;

  // --http-server, or else the port that goes with a standard gRPC port.
  absl::StatusOr<HostPort> HttpAddress() const;
};

// Also takes "parent" and "child", for those of this machine.
flags::FlagType<HostPort> ServerFlag();

void AddConnectionFlags(flags::FlagSet& flags, const std::string& default_server,
                        ConnectionOptions& options);

// Those of --tls-ca, which is given.
absl::StatusOr<access::Authorities> LoadAuthorities(const ConnectionOptions& options);

// The contents of the files that the options name.
struct Secrets {
  // Refuses a token that would go to `address` in clear.
  static absl::StatusOr<Secrets> Load(const ConnectionOptions& options, const HostPort& address);

  std::string authorities_pem;
  std::string chain_pem;
  std::string key_pem;
  std::string token;
};

}  // namespace gapless::ctl
