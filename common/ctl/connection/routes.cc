#include "common/ctl/connection/routes.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/ctl/connection/failures.h"

namespace gapless::ctl {
namespace {

absl::Status ErrorOf(const http::HttpReply& reply, const HostPort& address,
                     const ConnectionOptions& options) {
  constexpr size_t kMaxShownBytes = 8 * kKiB;
  const std::string text = absl::StrReplaceAll(
      absl::StripAsciiWhitespace(reply.body.substr(0, kMaxShownBytes)), {{"\n", "; "}});
  if (reply.code == 400 && text.starts_with("this port speaks TLS")) {
    return Unreachable(address, text, options);
  }
  if (reply.code == 401) return Refused(absl::StatusCode::kUnauthenticated, text, options);
  if (reply.code == 403) return Refused(absl::StatusCode::kPermissionDenied, text, options);
  if (reply.code == 404 || reply.code == 405) {
    return absl::NotFoundError(
        absl::StrCat(address.ToString(),
                     " does not serve this: a child makes bundles and takes receipts, and a "
                     "parent loads bundles. Check --server and --http-server"));
  }
  return {reply.code == 503 ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kAborted,
          absl::StrCat(address.ToString(), " answers with HTTP ", reply.code, ": ", text)};
}

}  // namespace

absl::Status CallRoute(const ConnectionOptions& options, const std::string& target,
                       const http::Streams& streams) {
  GAPLESS_ASSIGN_OR_RETURN(const HostPort address, options.HttpAddress());
  GAPLESS_ASSIGN_OR_RETURN(const Secrets secrets, Secrets::Load(options, address));
  http::HttpEndpoint endpoint{.ca_pem = secrets.authorities_pem,
                              .cert_pem = secrets.chain_pem,
                              .key_pem = secrets.key_pem,
                              .server_name = options.server_name};
  GAPLESS_ASSIGN_OR_RETURN(
      endpoint.url, http::Url::Parse(absl::StrCat(options.ca_file.empty() ? "http" : "https", "://",
                                                  address.ToString(), target)));
  if (!secrets.token.empty()) endpoint.headers = {{"Authorization", "Bearer " + secrets.token}};
  const absl::StatusOr<http::HttpReply> reply = http::CallWithStreams(endpoint, streams);
  if (absl::IsUnavailable(reply.status())) {
    return Unreachable(address, MessageOf(reply.status()), options);
  }
  GAPLESS_RETURN_IF_ERROR(reply.status());
  return reply->ok() ? absl::OkStatus() : ErrorOf(*reply, address, options);
}

}  // namespace gapless::ctl
