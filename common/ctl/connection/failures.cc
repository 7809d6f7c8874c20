#include "common/ctl/connection/failures.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace gapless::ctl {
namespace {

std::string Diagnose(const std::string& account, bool uses_tls) {
  const std::string lower = absl::AsciiStrToLower(account);
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* p) { return absl::StrContains(lower, p); });
  };
  if (says({"connection refused"})) {
    return "nothing listens there. Start the service, or name another with --server HOST:PORT; "
           "--server child is this machine's child";
  }
  if (says({"dns resolution failed", "resolve host"})) {
    return "the host's name is not known. Check --server";
  }
  if (says({"not in peer certificate", "subject name"})) {
    return "its certificate is for another name. Call it by that name, or give --tls-server-name";
  }
  if (says({"ssl handshake failed", "ssl connect error", "ssl peer certificate"})) {
    return "TLS failed. The service needs a --tls-cert that is valid now, from an authority in "
           "--tls-ca; if it has none, leave --tls-ca out";
  }
  if (says({"speaks tls"})) return "it has TLS: give --tls-ca";
  if (says({"http1.x server"})) return "that port speaks HTTP. Give its gRPC port as --server";
  if (says({"socket closed", "connection reset", "handshake read failed", "broken pipe",
            "returned nothing", "failure when receiving"})) {
    return uses_tls ? "it hung up. It has stopped, or has no TLS, or the port is not the right one"
                    : "it hung up. If it has TLS, give --tls-ca; otherwise it has stopped, or the "
                      "port is not the right one";
  }
  return account + ". Check the address and the network";
}

}  // namespace

absl::Status Unreachable(const HostPort& address, const std::string& account,
                         const ConnectionOptions& options) {
  return absl::UnavailableError(absl::StrCat("cannot reach ", address.ToString(), ": ",
                                             Diagnose(account, !options.ca_file.empty())));
}

absl::Status Refused(absl::StatusCode code, const std::string& message,
                     const ConnectionOptions& options) {
  std::string text = absl::StrReplaceAll(
      message, {{" (send the header \"authorization: Bearer TOKEN\")", ""},
                {" (a peer shows its --peer-token-file and its --tls-cert)", ""},
                {"ListChildren gives", "`gaplessctl children` gives"}});
  switch (code) {
    case absl::StatusCode::kUnauthenticated:
      if (options.token_file.empty() && options.cert_file.empty()) {
        text += ". Give gaplessctl yours with --token-file, or with --tls-cert and --tls-key";
      }
      [[fallthrough]];
    case absl::StatusCode::kPermissionDenied:
      return {code, "the service denies the call: " + text};
    case absl::StatusCode::kUnimplemented:
      return {code, absl::StrCat("the service does not have this call", text.empty() ? "" : ": ",
                                 text, ". It may be older than gaplessctl, or no Gapless service")};
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return absl::AbortedError(text);
    default:
      return {code, text};
  }
}

}  // namespace gapless::ctl
