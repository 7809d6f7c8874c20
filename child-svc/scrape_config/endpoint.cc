#include "child-svc/scrape_config/endpoint.h"

#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/raw.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

http::SecretText SecretTextOf(const Secret& secret) { return {secret.text, secret.file}; }

std::vector<http::SecretHeader> SecretHeadersOf(const std::vector<HeaderSetting>& settings) {
  std::vector<http::SecretHeader> headers;
  headers.reserve(settings.size());
  for (const auto& [name, value] : settings) headers.push_back({name, SecretTextOf(value)});
  return headers;
}

std::string ProxyVariable(const std::string& name) {
  for (const std::string& spelling : {name, absl::AsciiStrToLower(name)}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
    const char* const value = std::getenv(spelling.c_str());
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

// Go's list may have ports and "*.domain", which curl's may not. Go also leaves loopback out.
std::string ExceptionsFor(uint16_t port, const std::string& no_proxy) {
  std::string list = "localhost,127.0.0.0/8,::1";
  for (absl::string_view entry : absl::StrSplit(no_proxy, ',', absl::SkipWhitespace())) {
    entry = absl::StripAsciiWhitespace(entry);
    if (entry == "*") return "*";
    entry = absl::StripPrefix(entry, "*");
    const std::optional<HostPort> address = HostPort::Parse(ToStd(entry));
    if (!address || address->port == port) {
      absl::StrAppend(&list, ",", address ? address->host : std::string(entry));
    }
  }
  return list;
}

void SetProxy(const HttpSettings& settings, http::HttpEndpoint& endpoint) {
  endpoint.proxy = settings.proxy_url;
  const uint16_t port = endpoint.url.address.port;
  if (settings.proxy_from_environment) {
    endpoint.proxy =
        ProxyVariable(endpoint.url.origin.starts_with("https:") ? "HTTPS_PROXY" : "HTTP_PROXY");
    endpoint.no_proxy = ExceptionsFor(port, ProxyVariable("NO_PROXY"));
  } else if (!settings.no_proxy.empty()) {
    endpoint.no_proxy = ExceptionsFor(port, settings.no_proxy);
  }
  endpoint.proxy_connect_headers = SecretHeadersOf(settings.proxy_connect_headers);
}

}  // namespace

absl::StatusOr<http::HttpEndpoint> EndpointOf(const HttpSettings& settings,
                                              const std::string& url) {
  const TlsSettings& tls = settings.tls;
  http::HttpEndpoint endpoint{.ca_file = tls.ca.file,
                              .cert_file = tls.cert.file,
                              .key_file = tls.key.file,
                              .insecure_skip_verify = tls.insecure_skip_verify,
                              .secret_headers = SecretHeadersOf(settings.headers),
                              .ca_pem = tls.ca.text,
                              .cert_pem = tls.cert.text,
                              .key_pem = tls.key.text,
                              .server_name = tls.server_name,
                              .min_tls_version = http::TlsVersion{Raw(tls.min_version)},
                              .max_tls_version = http::TlsVersion{Raw(tls.max_version)},
                              .follows_redirects = settings.follow_redirects,
                              .allows_http2 = settings.enable_http2};
  GAPLESS_ASSIGN_OR_RETURN(endpoint.url, http::Url::Parse(url));
  if (settings.has_basic_auth) {
    endpoint.user_and_password = {SecretTextOf(settings.username), SecretTextOf(settings.password)};
  } else if (!settings.credentials.empty()) {
    endpoint.secret_headers.push_back(
        {"Authorization", SecretTextOf(settings.credentials), settings.authorization_type + " "});
  }
  SetProxy(settings, endpoint);
  return endpoint;
}

}  // namespace gapless::child
