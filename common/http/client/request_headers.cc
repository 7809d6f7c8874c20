#include "common/http/client/request_headers.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::http {
namespace {

constexpr uint64_t kMaxSecretBytes = 64 * kKiB;

absl::StatusOr<std::string> ReadSecret(const char* key, const std::string& path) {
  const std::string name = absl::StrCat(key, " ", Quoted(path));
  GAPLESS_ASSIGN_OR_RETURN(std::string secret, ReadFile(path, name, kMaxSecretBytes));
  while (secret.ends_with('\n') || secret.ends_with('\r')) secret.pop_back();
  if (secret.empty() || std::ranges::any_of(secret, absl::ascii_iscntrl)) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " is not one line of at most ", FormatSize(kMaxSecretBytes)));
  }
  return secret;
}

absl::StatusOr<std::string> TextOf(const SecretText& secret) {
  if (secret.file.empty()) return secret.text;
  GAPLESS_ASSIGN_OR_RETURN(
      const std::string text,
      ReadFile(secret.file, "the secret in " + Quoted(secret.file), kMaxSecretBytes));
  return std::string(absl::StripAsciiWhitespace(ToAbsl(WithoutUtf8Mark(text))));
}

absl::Status AddSecretHeaders(const std::vector<SecretHeader>& secrets, HttpHeaders& headers) {
  for (const auto& [name, secret, prefix] : secrets) {
    GAPLESS_ASSIGN_OR_RETURN(std::string value, TextOf(secret));
    value.insert(0, prefix);
    if (std::ranges::any_of(value, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); })) {
      return absl::FailedPreconditionError(
          absl::StrCat("the value for the header ", name, " is not one line"));
    }
    headers.emplace_back(name, std::move(value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<HttpHeaders> PrivateHeaders(const HttpEndpoint& endpoint) {
  HttpHeaders headers = endpoint.headers;
  GAPLESS_RETURN_IF_ERROR(AddSecretHeaders(endpoint.secret_headers, headers));
  std::string user = endpoint.username.empty() ? endpoint.url.user : endpoint.username;
  std::string password = endpoint.url.password;
  if (!endpoint.password_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(password, ReadSecret("password_file", endpoint.password_file));
  }
  if (endpoint.user_and_password) {
    GAPLESS_ASSIGN_OR_RETURN(user, TextOf(endpoint.user_and_password->first));
    GAPLESS_ASSIGN_OR_RETURN(password, TextOf(endpoint.user_and_password->second));
  }
  if (!endpoint.bearer_token_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string token,
                             ReadSecret("bearer_token_file", endpoint.bearer_token_file));
    headers.emplace_back("Authorization", absl::StrCat("Bearer ", token));
  } else if (!user.empty() || !password.empty()) {
    headers.emplace_back("Authorization",
                         absl::StrCat("Basic ", absl::Base64Escape(user + ":" + password)));
  }
  return headers;
}

absl::StatusOr<HttpHeaders> ProxyHeaders(const HttpEndpoint& endpoint) {
  HttpHeaders headers;
  GAPLESS_RETURN_IF_ERROR(AddSecretHeaders(endpoint.proxy_connect_headers, headers));
  return headers;
}

}  // namespace gapless::http
