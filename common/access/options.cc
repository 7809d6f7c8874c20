#include "common/access/options.h"

namespace gapless::access {
namespace {

absl::Status CheckTlsFlags(const AccessOptions& options) {
  if (options.cert_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  }
  if (!options.server_name.empty() && options.ca_file.empty()) {
    return absl::InvalidArgumentError("--tls-server-name needs --tls-ca");
  }
  if (options.requires_client_certificate &&
      (options.cert_file.empty() || options.ca_file.empty())) {
    return absl::InvalidArgumentError("--tls-client-auth require needs --tls-cert and --tls-ca");
  }
  return absl::OkStatus();
}

absl::Status CheckListener(const char* flag, const HostPort& address, bool checks_callers,
                           const AccessOptions& options) {
  const bool has_tls = !options.cert_file.empty();
  if (address.IsLoopback() || options.insecure || (has_tls && checks_callers)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      flag, " ", address.ToString(), " is off loopback, where ",
      checks_callers ? "tokens would travel in clear" : "anyone could read, write and administer",
      ": give ", checks_callers ? "" : "--token-file, ",
      has_tls ? "" : "--tls-cert and --tls-key, ", "or accept that with --insecure"));
}

}  // namespace

void AddAccessFlags(flags::FlagSet& flags, AccessOptions& options, const HostPort& grpc_listen,
                    const HostPort& http_listen) {
  const flags::FlagType<std::string> file = flags::TextFlag("FILE");
  flags.Add("token-file", "Who may do what: one bare token, or CREDENTIAL rights=a,b [child=NAME]",
            "", file, &options.token_file);
  flags.Add("peer-token-file", "The token to present to peers, instead of the bare one", "", file,
            &options.peer_token_file);
  flags.Add("tls-cert", "The certificate of both listeners, which is also shown to dialled peers",
            "", file, &options.cert_file);
  flags.Add("tls-key", "That certificate's key", "", file, &options.key_file);
  flags.Add("tls-ca", "The authorities of peers and clients. With it, peers are dialled over TLS",
            "", file, &options.ca_file);
  flags.Add("tls-server-name", "The name in dialled peers' certificates, if not their host's", "",
            flags::TextFlag("NAME"), &options.server_name);
  flags.Add("tls-client-auth", "Whether gRPC callers need a certificate", "optional",
            flags::ChoiceFlag<bool>({{"optional", false}, {"require", true}}),
            &options.requires_client_certificate);
  flags.AddSwitch("insecure", "Allow open listeners, and tokens in clear, off loopback",
                  &options.insecure);
  flags.AddCheck([&] {
    GAPLESS_RETURN_IF_ERROR(CheckTlsFlags(options));
    const bool has_tokens = !options.token_file.empty();
    GAPLESS_RETURN_IF_ERROR(CheckListener(
        "--grpc-listen", grpc_listen, has_tokens || options.requires_client_certificate, options));
    return CheckListener("--http-listen", http_listen, has_tokens, options);
  });
}

}  // namespace gapless::access
