#pragma once

#include <memory>
#include <string>

#include "common/access/certificates.h"
#include "common/access/credentials.h"

namespace gapless {

// What the other end of a connection has shown. Either part may be empty.
struct Proof {
  std::string token;
  std::string chain_pem;            // Not yet verified, but its key has signed the handshake.
  TlsSide side = TlsSide::kClient;  // Of that end.
  bool needs_certificate = false;   // A token alone will not do.
};

// The certificates and credentials in force at one moment. An absent flag leaves its part null.
struct Policy {
  // The child that `right` is confined to, which is empty for none. Fails with Unauthenticated when
  // nothing in `proof` is known, and otherwise with PermissionDenied. Both give the remedy.
  absl::StatusOr<std::string> Authorize(const Proof& proof, Right right, Time now) const;

  // What to present to peers. Empty if there is nothing.
  std::string TokenForPeers() const;

  std::shared_ptr<const Identity> identity;
  std::shared_ptr<const Authorities> authorities;
  std::shared_ptr<const Credentials> credentials;  // Without them everybody has every right.
  std::shared_ptr<const std::string> peer_token;
  TlsContext http_context;

  // Whether each part is the very same object.
  bool operator==(const Policy&) const = default;
};

}  // namespace gapless
