#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/flags/flags.h"
#include "common/http/client/url.h"

namespace gapless::http {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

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

  // The scheme, host, port and path: all that a log, a metric or a status may show.
  std::string Redacted() const { return url.origin + url.path; }
};

// An endpoint with a URL alone.
flags::FlagType<HttpEndpoint> HttpEndpointFlag();

// For FlagSet::AddTables. The keys are named as the fields are.
void AddHttpEndpointKeys(flags::FlagSet& keys, HttpEndpoint& endpoint);

}  // namespace gapless::http
