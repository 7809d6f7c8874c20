#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/access/certificates.h"

// A site proves itself by a key that its parents have on a list, so no authority signs it and it
// never expires. TLS needs a certificate around the key, whose subject marks it as a site's.
namespace gapless::access {

inline constexpr const char* kSiteSubject = "Gapless site";
inline constexpr size_t kSiteKeyHashBytes = 32;

absl::StatusOr<Identity> MakeSiteKey();

// The SHA-256 of the public key in the first certificate of `pem`, if that is a site's.
std::optional<std::string> SiteKeyHash(std::string_view pem);

// The list of a parent's sites. Safe from any thread, and quick.
class SiteKeys {
 public:
  struct Holder {
    std::string child;
    std::optional<Time> revoked;
  };

  virtual ~SiteKeys() = default;

  // Whose key has this hash. It is asked only about a key that has signed a handshake, and takes
  // that as the sign that the site has joined.
  virtual std::optional<Holder> Recognize(const std::string& hash) = 0;
};

}  // namespace gapless::access
