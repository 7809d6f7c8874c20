#include "common/ctl/connection/options.h"

#include "common/access/credentials.h"
#include "common/base/clock.h"
#include "common/base/read_file.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::ctl {
namespace {

constexpr uint16_t kChildPort = 7410;
constexpr uint16_t kParentPort = 7420;
constexpr uint64_t kMaxSecretFileBytes = 4 * kMiB;

// Whatever is wrong with a file is the caller's to mend, and no refusal by the service.
absl::Status BadFile(const std::string& name, const absl::Status& fault) {
  if (fault.ok()) return fault;
  return absl::InvalidArgumentError(absl::StrCat(name, ": ", fault.message()));
}

// The path of a token is not repeated, since it may be the token itself by mistake.
absl::StatusOr<std::string> ReadNamedFile(const std::string& flag, const std::string& path) {
  absl::StatusOr<std::string> text =
      ReadFile(path, flag == "--token-file" ? "the file" : Quoted(path), kMaxSecretFileBytes);
  GAPLESS_RETURN_IF_ERROR(BadFile(flag, text.status()));
  return text;
}

absl::Status CheckTogether(const ConnectionOptions& options, const HostPort& address) {
  if (options.cert_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  }
  if (!options.ca_file.empty()) return absl::OkStatus();
  if (!options.cert_file.empty() || !options.server_name.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-server-name need --tls-ca");
  }
  if (options.token_file.empty() || address.IsLoopback() || options.insecure) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the token would travel in clear to ", address.ToString(),
                   ": give --tls-ca, or accept that with --insecure"));
}

}  // namespace

absl::StatusOr<HostPort> ConnectionOptions::HttpAddress() const {
  if (http_server) return *http_server;
  // Beside any other port there may be a stranger, who must not be shown the token.
  if (server.port == kChildPort || server.port == kParentPort) {
    return HostPort{server.host, static_cast<uint16_t>(server.port + 1)};
  }
  return absl::InvalidArgumentError(
      absl::StrCat("this command uses HTTP: give the --http-listen address of ", server.ToString(),
                   " as --http-server"));
}

flags::FlagType<HostPort> ServerFlag() {
  return {"HOST:PORT|parent|child", [](std::string_view text) -> absl::StatusOr<HostPort> {
            if (text == "parent") return HostPort{"127.0.0.1", kParentPort};
            if (text == "child") return HostPort{"127.0.0.1", kChildPort};
            const std::optional<HostPort> address = HostPort::Parse(text);
            if (address && address->port != 0) return *address;
            return flags::Expected("parent, child, or HOST:PORT such as hub:7420", text);
          }};
}

void AddConnectionFlags(flags::FlagSet& flags, const std::string& default_server,
                        ConnectionOptions& options) {
  const flags::FlagType<std::string> file = flags::TextFlag("FILE");
  flags.Add("server", "The service's gRPC address, or the parent or child of this machine",
            default_server, ServerFlag(), &options.server);
  flags.Add("http-server", "Its HTTP address, if its ports are not the standard ones", "",
            flags::PeerAddressFlag(), &options.http_server);
  flags.Add("tls-ca", "The authorities of its certificate. With it, calls go over TLS", "", file,
            &options.ca_file);
  flags.Add("tls-server-name", "The name in its certificate, if not its host's", "",
            flags::TextFlag("NAME"), &options.server_name);
  flags.Add("tls-cert", "A certificate to show", "", file, &options.cert_file);
  flags.Add("tls-key", "That certificate's key", "", file, &options.key_file);
  flags.Add("token-file", "A file with the token to show", "", file, &options.token_file);
  flags.AddSwitch("insecure", "Allow the token in clear off loopback", &options.insecure);
}

absl::StatusOr<access::Authorities> LoadAuthorities(const ConnectionOptions& options) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadNamedFile("--tls-ca", options.ca_file));
  absl::StatusOr<access::Authorities> authorities = access::Authorities::Parse(text);
  GAPLESS_RETURN_IF_ERROR(BadFile("--tls-ca", authorities.status()));
  GAPLESS_RETURN_IF_ERROR(BadFile("--tls-ca", authorities->validity().Check(WallNow())));
  return authorities;
}

absl::StatusOr<Secrets> Secrets::Load(const ConnectionOptions& options, const HostPort& address) {
  GAPLESS_RETURN_IF_ERROR(CheckTogether(options, address));
  Secrets secrets;
  if (!options.ca_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto authorities, LoadAuthorities(options));
    secrets.authorities_pem = authorities.trusted_pem();
  }
  if (!options.cert_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto chain, ReadNamedFile("--tls-cert", options.cert_file));
    GAPLESS_ASSIGN_OR_RETURN(const auto key, ReadNamedFile("--tls-key", options.key_file));
    const auto identity = access::Identity::Parse(chain, key);
    GAPLESS_RETURN_IF_ERROR(BadFile("--tls-cert and --tls-key", identity.status()));
    secrets.chain_pem = identity->chain_pem;
    secrets.key_pem = identity->key_pem;
  }
  if (!options.token_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto text, ReadNamedFile("--token-file", options.token_file));
    const absl::StatusOr<std::string> token = access::ParsePeerToken(text);
    GAPLESS_RETURN_IF_ERROR(BadFile("--token-file", token.status()));
    secrets.token = *token;
  }
  return secrets;
}

}  // namespace gapless::ctl
