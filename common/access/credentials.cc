#include "common/access/credentials.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::access {
namespace {

constexpr const char* kHashPrefix = "sha256:";
constexpr const char* kCertificatePrefix = "cert:";

using Sha256 = std::array<uint8_t, SHA256_DIGEST_LENGTH>;

struct CredentialLine {
  size_t number = 0;
  std::vector<absl::string_view> words;  // Not empty.
};

Sha256 HashOf(std::string_view token) {
  Sha256 digest;
  SHA256(reinterpret_cast<const uint8_t*>(token.data()), token.size(), digest.data());
  return digest;
}

uint64_t PrefixOf(const Sha256& digest) {
  uint64_t start = 0;
  std::memcpy(&start, digest.data(), sizeof(start));
  return start;
}

absl::StatusOr<std::vector<CredentialLine>> SplitLines(std::string_view whole) {
  const absl::string_view text = ToAbsl(WithoutUtf8Mark(whole));
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError("it is not UTF-8; save it as UTF-8");
  }
  if (absl::StripAsciiWhitespace(text).empty()) return absl::InvalidArgumentError("it is empty");
  std::vector<CredentialLine> lines;
  size_t number = 0;
  for (const absl::string_view line :
       absl::StrSplit(text, absl::StrContains(text, '\n') ? '\n' : '\r')) {
    ++number;
    std::vector<absl::string_view> words = absl::StrSplit(
        ToAbsl(WithoutUtf8Mark(ToStd(line))), absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find(words, '#', [](auto word) { return word.front(); }), words.end());
    if (!words.empty()) lines.push_back({number, std::move(words)});
  }
  return lines;
}

absl::Status CheckToken(absl::string_view token) {
  if (token.size() > kMaxTokenBytes || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected a token of at most ", kMaxTokenBytes, " visible ASCII characters"));
  }
  if (absl::StartsWith(token, "rights=") || absl::StartsWith(token, "child=")) {
    return absl::InvalidArgumentError("expected a token, sha256:HEX or cert:NAME first");
  }
  return absl::OkStatus();
}

// The hash of a credential that is written as TOKEN or as sha256:HEX.
absl::StatusOr<Sha256> ParseDigest(absl::string_view credential) {
  if (!absl::StartsWithIgnoreCase(credential, kHashPrefix)) {
    GAPLESS_RETURN_IF_ERROR(CheckToken(credential));
    return HashOf(ToStd(credential));
  }
  const absl::string_view hex = credential.substr(std::strlen(kHashPrefix));
  Sha256 digest{};
  if (hex.size() != 2 * digest.size() || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError("expected 64 hexadecimal digits after sha256:");
  }
  for (size_t i = 0; i < digest.size(); ++i) {
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, digest[i], 16);
  }
  if (digest == HashOf("")) return absl::InvalidArgumentError("this is the hash of no token");
  return digest;
}

// The NAME of a cert:NAME.
std::optional<std::string_view> CertificateNameOf(std::string_view credential) {
  if (!absl::StartsWithIgnoreCase(ToAbsl(credential), kCertificatePrefix)) return std::nullopt;
  return credential.substr(std::strlen(kCertificatePrefix));
}

bool IsBareToken(const CredentialLine& line) {
  return line.words.size() == 1 && !absl::StartsWithIgnoreCase(line.words[0], kHashPrefix) &&
         !absl::StartsWithIgnoreCase(line.words[0], kCertificatePrefix);
}

absl::StatusOr<Rights> ParseRights(absl::string_view list) {
  Rights rights;
  for (const absl::string_view name : absl::StrSplit(list, ',')) {
    const auto* const known = std::ranges::find(kRightNames, ToStd(name));
    if (name == "all") {
      rights = kAllRights;
    } else if (known != kRightNames.end()) {
      rights.set(known - kRightNames.begin());
    } else {
      return absl::InvalidArgumentError(
          "expected rights among supply, pull, sibling, delete, write, read, admin and all, with "
          "commas and no spaces between them");
    }
  }
  return rights;
}

absl::StatusOr<Grant> ParseGrant(const CredentialLine& line) {
  Grant grant{.line = line.number};
  for (size_t i = 1; i < line.words.size(); ++i) {
    absl::string_view word = line.words[i];
    if (grant.rights.none() && absl::ConsumePrefix(&word, "rights=")) {
      GAPLESS_ASSIGN_OR_RETURN(grant.rights, ParseRights(word));
    } else if (grant.child.empty() && absl::ConsumePrefix(&word, "child=")) {
      if (!CheckNodeName(ToStd(word)).ok() || word.front() == '"' || word.front() == '\'') {
        return absl::InvalidArgumentError("expected a child's name, without quotes, after child=");
      }
      grant.child = std::string(word);
    } else if (word == "dialled" && i + 1 == line.words.size()) {
      grant.is_dialled_only = true;
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("word ", i + 1,
                       " is out of place; expected CREDENTIAL rights=a,b [child=NAME] [dialled]"));
    }
  }
  if (grant.rights.any()) return grant;
  return absl::InvalidArgumentError(
      "rights= is missing; only a token that is alone in the file may go without");
}

// A request or a stream is confined to one child or to none. If two lines gave a credential the
// same right, they could name different children, so the second line is refused.
absl::Status CheckRightsAreNew(const std::vector<Grant>& earlier, const Grant& grant) {
  for (const Grant& other : earlier) {
    if ((other.rights & grant.rights).none()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("line ", other.line, " gives this credential one of these rights already"));
  }
  return absl::OkStatus();
}

}  // namespace

Credentials Credentials::Parse(std::string_view text, const Credentials* former) {
  Credentials credentials;
  const absl::StatusOr<std::vector<CredentialLine>> lines = SplitLines(text);
  credentials.fault_ = lines.status();
  if (!lines.ok()) return credentials;

  // A bare token has every right, and is shown to every peer. A peer with a lesser credential could
  // learn it that way, so a token counts as bare only if it is alone in the file.
  const bool is_bare = lines->size() == 1 && IsBareToken(lines->front());
  std::vector<std::string_view> on_bad_lines;
  for (const CredentialLine& line : *lines) {
    const std::string_view credential = ToStd(line.words[0]);
    const absl::StatusOr<Grant> grant =
        is_bare ? Grant{.rights = kAllRights, .line = line.number} : ParseGrant(line);
    const absl::Status status = grant.ok() ? credentials.Add(credential, *grant) : grant.status();
    if (!status.ok()) {
      credentials.NoteBadLine(line.number, status);
      on_bad_lines.push_back(credential);
    } else if (is_bare) {
      credentials.bare_token_ = credential;
    }
  }

  for (const std::string_view credential : on_bad_lines) {
    if (former == nullptr || !credentials.OfCredential(credential).empty()) continue;
    if (credential == former->bare_token_) {
      // The former bare token stays in force and is still shown to peers, so it must stay alone.
      credentials.tokens_ = former->tokens_;
      credentials.certificates_.clear();
      credentials.bare_token_ = former->bare_token_;
      break;
    }
    for (const Grant& grant : former->OfCredential(credential)) {
      GAPLESS_CHECK(credentials.Add(credential, grant).ok());
    }
  }
  return credentials;
}

void Credentials::NoteBadLine(size_t number, const absl::Status& why) {
  if (bad_line_ != 0) return;
  bad_line_ = number;
  fault_ = absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", why.message()));
}

absl::Status Credentials::Add(std::string_view credential, const Grant& grant) {
  if (const std::optional<std::string_view> name = CertificateNameOf(credential)) {
    if (name->empty() || !IsValidUtf8(*name)) {
      return absl::InvalidArgumentError("expected a name after cert:, in UTF-8");
    }
    GAPLESS_RETURN_IF_ERROR(CheckRightsAreNew(OfCertificate(*name), grant));
    certificates_.emplace(absl::AsciiStrToLower(ToAbsl(*name)), grant);
    return absl::OkStatus();
  }
  GAPLESS_ASSIGN_OR_RETURN(const Digest digest, ParseDigest(ToAbsl(credential)));
  GAPLESS_RETURN_IF_ERROR(CheckRightsAreNew(OfDigest(digest), grant));
  tokens_.emplace(PrefixOf(digest), Token{digest, grant});
  return absl::OkStatus();
}

std::vector<Grant> Credentials::OfCredential(std::string_view credential) const {
  if (const auto name = CertificateNameOf(credential)) return OfCertificate(*name);
  const absl::StatusOr<Digest> digest = ParseDigest(ToAbsl(credential));
  return digest.ok() ? OfDigest(*digest) : std::vector<Grant>{};
}

std::vector<Grant> Credentials::OfDigest(const Digest& digest) const {
  std::vector<Grant> grants;
  for (auto [it, end] = tokens_.equal_range(PrefixOf(digest)); it != end; ++it) {
    const Token& token = it->second;
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0)
      grants.push_back(token.grant);
  }
  return grants;
}

std::vector<Grant> Credentials::OfToken(std::string_view token) const {
  return OfDigest(HashOf(token));
}

std::vector<Grant> Credentials::OfCertificate(std::string_view name) const {
  std::vector<Grant> grants;
  auto [it, end] = certificates_.equal_range(absl::AsciiStrToLower(ToAbsl(name)));
  for (; it != end; ++it) grants.push_back(it->second);
  return grants;
}

absl::StatusOr<std::string> ParsePeerToken(std::string_view text) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<CredentialLine> lines, SplitLines(text));
  if (lines.size() != 1 || !IsBareToken(lines[0])) {
    return absl::InvalidArgumentError("expected one token, without rights and not its hash");
  }
  GAPLESS_RETURN_IF_ERROR(CheckToken(lines[0].words[0]));
  return std::string(lines[0].words[0]);
}

std::string TokenOfHeader(std::string_view authorization) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(ToAbsl(authorization), absl::MaxSplits(' ', 1));
  const absl::string_view value = absl::StripAsciiWhitespace(parts.second);
  if (absl::EqualsIgnoreCase(parts.first, "Bearer")) return std::string(value);
  std::string pair;
  if (!absl::EqualsIgnoreCase(parts.first, "Basic") || !absl::Base64Unescape(value, &pair))
    return "";
  const size_t colon = pair.find(':');
  return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

}  // namespace gapless::access
