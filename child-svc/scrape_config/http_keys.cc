#include "child-svc/scrape_config/http_keys.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

// Those that Prometheus refuses, and one more that would change how a request is framed.
constexpr auto kReservedHeaders = std::to_array<std::string_view>(
    {"accept-encoding", "authorization", "connection", "content-encoding", "content-length",
     "content-type", "host", "keep-alive", "proxy-authenticate", "proxy-authorization",
     "transfer-encoding", "user-agent", "www-authenticate", "x-amz-content-sha256", "x-amz-date",
     "x-amz-security-token", "x-prometheus-remote-read-version",
     "x-prometheus-remote-write-version", "x-prometheus-scrape-timeout-seconds"});

// It may appear later, so its absence is no fault.
std::string SecretPath(const YamlValue& value) {
  std::string path = value.Path();
  if (!path.empty() && ::access(path.c_str(), R_OK) != 0) {
    value.Notice(absl::StrCat("cannot read ", Quoted(path), ", so calls that need it will fail"));
  }
  return path;
}

Secret ReadSecret(YamlKeys& keys, const std::string& key) {
  keys.Unsupported(key + "_ref");
  const YamlValue file = keys[key + "_file"];
  Secret secret{keys[key].Text(), SecretPath(file)};
  if (!secret.text.empty() && !secret.file.empty()) {
    file.Fail(absl::StrCat("give either ", key, " or ", key, "_file"));
  }
  return secret;
}

TlsVersion ReadTlsVersion(const YamlValue& value) {
  if (!value.is_set()) return TlsVersion::kDefault;
  using enum TlsVersion;
  for (const auto& [name, version] :
       {std::pair{"TLS10", kTls10}, {"TLS11", kTls11}, {"TLS12", kTls12}, {"TLS13", kTls13}}) {
    if (value.Text() == name) return version;
  }
  value.Fail("expected TLS10, TLS11, TLS12 or TLS13");
  return kDefault;
}

TlsSettings ReadTls(const YamlValue& section) {
  YamlKeys keys(section);
  TlsSettings tls{.ca = ReadSecret(keys, "ca"),
                  .cert = ReadSecret(keys, "cert"),
                  .key = ReadSecret(keys, "key"),
                  .server_name = keys["server_name"].Text(),
                  .insecure_skip_verify = keys["insecure_skip_verify"].Bool(),
                  .min_version = ReadTlsVersion(keys["min_version"]),
                  .max_version = ReadTlsVersion(keys["max_version"])};
  keys.RefuseOthers();
  if (tls.cert.empty() != tls.key.empty()) section.Fail("a certificate and its key go together");
  if (tls.max_version != TlsVersion::kDefault && tls.max_version < tls.min_version) {
    section.Fail("max_version is below min_version");
  }
  return tls;
}

void ReadCredentials(YamlKeys& keys, HttpSettings& http) {
  keys.Unsupported("oauth2");
  http.credentials = ReadSecret(keys, "bearer_token");
  if (!http.credentials.empty()) http.authorization_type = "Bearer";
  const auto refuse_a_second = [&](const YamlValue& section) {
    if (http.authorization_type.empty()) return;
    section.Fail("give only one of basic_auth, authorization, bearer_token and bearer_token_file");
  };
  if (const YamlValue section = keys["authorization"]; section.is_set()) {
    refuse_a_second(section);
    YamlKeys inner(section);
    http.authorization_type = inner["type"].Text();
    absl::StripAsciiWhitespace(&http.authorization_type);
    if (http.authorization_type.empty()) http.authorization_type = "Bearer";
    http.credentials = ReadSecret(inner, "credentials");
    inner.RefuseOthers();
    if (absl::EqualsIgnoreCase(http.authorization_type, "basic")) {
      section.Fail("for the type Basic, use basic_auth");
    }
  }
  if (const YamlValue section = keys["basic_auth"]; section.is_set()) {
    refuse_a_second(section);
    YamlKeys inner(section);
    http.has_basic_auth = true;
    http.username = ReadSecret(inner, "username");
    http.password = ReadSecret(inner, "password");
    inner.RefuseOthers();
  }
}

std::string HeaderName(const YamlValue& header) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("!#$%&'*+-.^_`|~", c);
  };
  if (header.key().empty() || !std::ranges::all_of(header.key(), is_allowed)) {
    header.Fail(absl::StrCat(QuotedKey(header.key()), " is not the name of a header"));
  }
  return std::string(header.key());
}

void AddHeaderValues(const std::string& name, const YamlValue& list,
                     std::vector<HeaderSetting>& headers) {
  for (const YamlValue& item : list.Items()) {
    std::string text = item.Text();
    if (text.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      item.Fail(absl::StrCat("a value of the header ", name, " has a line break or a zero byte"));
    }
    headers.push_back({name, {.text = std::move(text)}});
  }
}

std::vector<HeaderSetting> ReadHeaders(const YamlValue& section) {
  std::vector<HeaderSetting> headers;
  for (const YamlValue& header : section.Entries()) {
    const std::string name = HeaderName(header);
    if (std::ranges::count(kReservedHeaders, absl::AsciiStrToLower(name)) > 0) {
      header.Fail(absl::StrCat("the header ", name, " cannot be set"));
    }
    YamlKeys keys(header);
    AddHeaderValues(name, keys["values"], headers);
    AddHeaderValues(name, keys["secrets"], headers);
    for (const YamlValue& file : keys["files"].Items()) {
      headers.push_back({name, {.file = SecretPath(file)}});
    }
    keys.RefuseOthers();
  }
  return headers;
}

void ReadProxy(YamlKeys& keys, HttpSettings& http) {
  const YamlValue from_environment = keys["proxy_from_environment"];
  const YamlValue no_proxy = keys["no_proxy"];
  http.proxy_url = keys["proxy_url"].Text();
  http.no_proxy = no_proxy.Text();
  http.proxy_from_environment = from_environment.Bool();
  if (http.proxy_from_environment && !http.proxy_url.empty()) {
    from_environment.Fail("give either proxy_url or proxy_from_environment");
  }
  if (!http.no_proxy.empty() && http.proxy_url.empty()) no_proxy.Fail("no_proxy needs proxy_url");
  for (const YamlValue& header : keys["proxy_connect_header"].Entries()) {
    AddHeaderValues(HeaderName(header), header, http.proxy_connect_headers);
    if (!http.proxy_from_environment && http.proxy_url.empty()) {
      header.Fail("proxy_connect_header needs proxy_url or proxy_from_environment");
    }
  }
}

}  // namespace

HttpSettings ReadHttpKeys(YamlKeys& keys) {
  HttpSettings http{.headers = ReadHeaders(keys["http_headers"]),
                    .tls = ReadTls(keys["tls_config"]),
                    .follow_redirects = keys["follow_redirects"].Bool(true),
                    .enable_http2 = keys["enable_http2"].Bool(true)};
  ReadCredentials(keys, http);
  ReadProxy(keys, http);
  return http;
}

}  // namespace gapless::child
