#include "common/server/file_checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/access/access.h"
#include "common/access/certificates.h"
#include "common/base/clock.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::server {
namespace {

absl::StatusOr<std::string> ReadNamedFile(const std::string& path) {
  return ReadFile(path, Quoted(path), access::kMaxWatchedFileBytes);
}

absl::Status CheckSecretFile(const std::string& path) {
  GAPLESS_ASSIGN_OR_RETURN(std::string secret, ReadNamedFile(path));
  secret.erase(secret.find_last_not_of("\r\n") + 1);
  if (!secret.empty() && std::ranges::none_of(secret, absl::ascii_iscntrl)) return absl::OkStatus();
  return absl::InvalidArgumentError(Quoted(path) + " is not one line");
}

absl::Status CheckAuthoritiesFile(const std::string& path) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadNamedFile(path));
  GAPLESS_ASSIGN_OR_RETURN(const auto authorities, access::Authorities::Parse(text));
  GAPLESS_RETURN_IF_ERROR(authorities.fault());
  return authorities.validity().Check(WallNow());
}

absl::Status CheckIdentityFiles(const std::string& cert_file, const std::string& key_file) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string chain, ReadNamedFile(cert_file));
  GAPLESS_ASSIGN_OR_RETURN(const std::string key, ReadNamedFile(key_file));
  GAPLESS_ASSIGN_OR_RETURN(const auto identity, access::Identity::Parse(chain, key));
  return identity.validity.Check(WallNow());
}

}  // namespace

void CheckAccessFiles(const access::AccessOptions& options, Loading& loading) {
  // Access::Open stops at the first bad file, so it is given one at a time.
  const auto check = [&](const access::AccessOptions& one) {
    const auto opened = access::Access::Open(one, "");
    if (!loading.Note(opened.status())) return;
    for (const auto& [flag, fault] : (*opened)->faults()) loading.Note(fault);
  };
  if (!options.key_file.empty()) {
    check({.cert_file = options.cert_file, .key_file = options.key_file});
  }
  check({.ca_file = options.ca_file});
  check({.token_file = options.token_file});
  check({.peer_token_file = options.peer_token_file});
  check({.enrolment_file = options.enrolment_file});
}

void CheckEndpointFiles(const std::string& owner, const http::HttpEndpoint& endpoint,
                        Loading& loading) {
  const auto note = [&](const char* key, const absl::Status& status) {
    loading.Note({status.code(), absl::StrCat(owner, ": ", key, ": ", status.message())});
  };
  if (!endpoint.bearer_token_file.empty()) {
    note("bearer_token_file", CheckSecretFile(endpoint.bearer_token_file));
  }
  if (!endpoint.password_file.empty()) {
    note("password_file", CheckSecretFile(endpoint.password_file));
  }
  if (!endpoint.ca_file.empty()) note("ca_file", CheckAuthoritiesFile(endpoint.ca_file));
  if (!endpoint.cert_file.empty() && !endpoint.key_file.empty()) {
    note("cert_file with key_file", CheckIdentityFiles(endpoint.cert_file, endpoint.key_file));
  }
}

}  // namespace gapless::server
