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

namespace gapless {

inline constexpr size_t kMaxTokenBytes = 4096;

// What one line of the token file gives.
struct Grant {
  Rights rights;
  std::string child;  // The only one that the rights are for. Every child, when empty.
  size_t line = 0;
};

// The contents of --token-file. Any word of that file may be a secret, so no error repeats one.
class Credentials {
 public:
  // Takes every good line, so that a mistake in one cannot keep a revoked credential alive. A
  // credential that stands only on bad lines keeps what it has in `former`, and gains nothing.
  static Credentials Parse(std::string_view text, const Credentials* former = nullptr);

  // What is wrong with the file, or with its first bad line.
  const absl::Status& fault() const { return fault_; }
  // The number of that line, or 0.
  size_t bad_line() const { return bad_line_; }

  // Its time says nothing of how near `token` comes to a listed one.
  std::vector<Grant> OfToken(std::string_view token) const;
  // `name` is one of a verified certificate's. Its case does not matter.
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

  // By the start of the SHA-256, from which nothing about the token can be learnt.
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

}  // namespace gapless
