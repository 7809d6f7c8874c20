#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/access/rights.h"

namespace gapless::access {

inline constexpr size_t kMaxTokenBytes = 4096;

// What one line of the token file gives.
struct Grant {
  Rights rights;
  std::string child;  // The rights are confined to this child. If it is empty, they cover all.
  size_t line = 0;
  bool is_dialled_only = false;  // It counts only for a Proof that is from a named target.
};

// The contents of --token-file. Each line is `CREDENTIAL rights=a,b [child=NAME] [dialled]`, or
// else the whole file is one token without rights, a "bare token", which has every right. Any word
// of the file may be a secret, so no error message quotes the file.
class Credentials {
 public:
  // Refusing the whole file for one bad line would keep revoked credentials alive, so every good
  // line takes effect. A typo should not lock anyone out either, so a credential that is only on
  // bad lines keeps the grants that it has in `former`, the version of the file that was in force.
  static Credentials Parse(std::string_view text, const Credentials* former = nullptr);

  // What is wrong with the file, or with its first bad line.
  const absl::Status& fault() const { return fault_; }
  // The number of the first bad line, or 0 for none.
  size_t bad_line() const { return bad_line_; }

  // Compares hashes, so the time taken does not reveal how close `token` is to a listed token.
  std::vector<Grant> OfToken(std::string_view token) const;
  // `name` comes from a certificate that has been verified. Its case does not matter.
  std::vector<Grant> OfCertificate(std::string_view name) const;

  // Empty unless the file is one bare token.
  const std::string& bare_token() const { return bare_token_; }

 private:
  using Digest = std::array<uint8_t, 32>;

  struct Token {
    Digest digest{};
    Grant grant;
  };

  absl::Status Add(std::string_view credential, const Grant& grant);
  void NoteBadLine(size_t number, const absl::Status& why);
  // `credential` is the first word of a line.
  std::vector<Grant> OfCredential(std::string_view credential) const;
  std::vector<Grant> OfDigest(const Digest& digest) const;

  // Keyed by the first 8 bytes of the token's SHA-256. The timing of a search can leak at most
  // those, which reveal nothing about the token.
  std::multimap<uint64_t, Token> tokens_;
  std::multimap<std::string, Grant> certificates_;  // By the name in lower case.
  std::string bare_token_;
  absl::Status fault_;
  size_t bad_line_ = 0;
};

// The contents of --peer-token-file.
absl::StatusOr<std::string> ParsePeerToken(std::string_view text);

// The token in an Authorization header: a bearer token, or the password of basic credentials.
// Empty if there is none.
std::string TokenOfHeader(std::string_view authorization);

}  // namespace gapless::access
