#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/flags/flags.h"
#include "common/http/client/url.h"

namespace gapless::http {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// Text that is given in place, or in a file. The file is read for each call, and trimmed of white
// space.
struct SecretText {
  std::string text;
  std::string file;

  friend bool operator==(const SecretText&, const SecretText&) = default;
};

struct SecretHeader {
  std::string name;
  SecretText value;
  std::string prefix;  // Goes before the value, as "Bearer " does.

  friend bool operator==(const SecretHeader&, const SecretHeader&) = default;
};

enum class TlsVersion : uint8_t { kDefault, kTls10, kTls11, kTls12, kTls13 };

// A server to call, and how to prove who each side is. An empty text is an absent setting.
struct HttpEndpoint {
  Url url;  // Its user and password are basic credentials.
  std::string bearer_token_file;
  std::string username;
  std::string password_file;
  std::string ca_file;  // Replaces the system's authorities.
  std::string cert_file;
  std::string key_file;
  bool insecure_skip_verify = false;
  HttpHeaders headers;

  // The settings from here on have no key in a table.
  std::optional<std::pair<SecretText, SecretText>> user_and_password;
  std::vector<SecretHeader> secret_headers;
  // In place of the three files.
  std::string ca_pem;
  std::string cert_pem;
  std::string key_pem;
  std::string server_name;  // What the certificate must be for, if not the URL's host.
  TlsVersion min_tls_version = TlsVersion::kDefault;
  TlsVersion max_tls_version = TlsVersion::kDefault;
  // Empty for none. If absent, the variables of the environment apply, but never to loopback.
  std::optional<std::string> proxy;
  std::string no_proxy;  // Domains, addresses and networks, with commas between them.
  std::vector<SecretHeader> proxy_connect_headers;
  bool follows_redirects = true;
  bool allows_http2 = true;

  // The scheme, host, port and path: all that a log, a metric or a status may show.
  std::string Redacted() const { return url.origin + url.path; }

  friend bool operator==(const HttpEndpoint&, const HttpEndpoint&) = default;
};

// An endpoint with a URL alone.
flags::FlagType<HttpEndpoint> HttpEndpointFlag();

// For FlagSet::AddTables. The keys are named as the first fields are.
void AddHttpEndpointKeys(flags::FlagSet& keys, HttpEndpoint& endpoint);

}  // namespace gapless::http
