#include "common/http/client/endpoint.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/text.h"

namespace gapless::http {
namespace {

// Users may not set these headers, since the client decides how a body is framed and encoded.
constexpr std::array kOwnHeaders{"Accept-Encoding", "Connection",   "Content-Encoding",
                                 "Content-Length",  "Content-Type", "Transfer-Encoding"};

absl::Status AddHeader(std::string_view entry, HttpHeaders& headers) {
  const std::string name(entry.substr(0, entry.find('=')));
  const std::string value(entry.substr(name.size() + 1));
  const auto fits_name = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, fits_name)) {
    return absl::InvalidArgumentError("expected header names of letters, digits, - and _");
  }
  if (std::ranges::any_of(kOwnHeaders,
                          [&](auto own) { return absl::EqualsIgnoreCase(own, name); })) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(name), " cannot be set"));
  }
  if (std::ranges::any_of(value, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected a value without control characters for ", Quoted(name)));
  }
  headers.emplace_back(name, value);
  return absl::OkStatus();
}

absl::Status Check(const HttpEndpoint& endpoint) {
  if (endpoint.url.origin.empty()) return absl::InvalidArgumentError("url is missing");
  if (endpoint.cert_file.empty() != endpoint.key_file.empty()) {
    return absl::InvalidArgumentError("cert_file and key_file go together");
  }
  if (!endpoint.password_file.empty() && endpoint.username.empty()) {
    return absl::InvalidArgumentError("password_file needs username");
  }
  const std::array credentials{!endpoint.bearer_token_file.empty(), !endpoint.username.empty(),
                               !endpoint.url.user.empty() || !endpoint.url.password.empty(),
                               std::ranges::any_of(endpoint.headers, [](const auto& header) {
                                 return absl::EqualsIgnoreCase(header.first, "Authorization");
                               })};
  if (std::ranges::count(credentials, true) > 1) {
    return absl::InvalidArgumentError(
        "give only one of bearer_token_file, username, a user in the URL and an Authorization "
        "header");
  }
  return absl::OkStatus();
}

flags::FlagType<Url> UrlFlag() {
  return {"URL", [](std::string_view text) { return Url::Parse(std::string(text)); }};
}

}  // namespace

flags::FlagType<HttpEndpoint> HttpEndpointFlag() {
  return {"URL", [](std::string_view text) -> absl::StatusOr<HttpEndpoint> {
            GAPLESS_ASSIGN_OR_RETURN(Url url, Url::Parse(std::string(text)));
            return HttpEndpoint{.url = std::move(url)};
          }};
}

void AddHttpEndpointKeys(flags::FlagSet& keys, HttpEndpoint& endpoint) {
  const flags::FlagType<std::string> file = flags::TextFlag("FILE");
  keys.Add("url", "An http or https URL", "", UrlFlag(), &endpoint.url);
  keys.Add("bearer_token_file", "A token to present", "", file, &endpoint.bearer_token_file);
  keys.Add("username", "The user of basic credentials", "", flags::TextFlag("NAME"),
           &endpoint.username);
  keys.Add("password_file", "That user's password", "", file, &endpoint.password_file);
  keys.Add("ca_file", "Authorities to trust instead of the system's", "", file, &endpoint.ca_file);
  keys.Add("cert_file", "A client certificate", "", file, &endpoint.cert_file);
  keys.Add("key_file", "That certificate's key", "", file, &endpoint.key_file);
  keys.AddSwitch("insecure_skip_verify", "Whether to trust any server's certificate",
                 &endpoint.insecure_skip_verify);
  keys.Add({.name = "headers",
            .help = "More headers to send",
            .placeholder = R"({ NAME = "VALUE" })",
            .kind = flags::Flag::Kind::kMap,
            .set = [&](std::string_view entry) { return AddHeader(entry, endpoint.headers); }});
  keys.AddCheck([&] { return Check(endpoint); });
}

}  // namespace gapless::http
