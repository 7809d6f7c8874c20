#pragma once

#include <memory>
#include <string>

#include "common/access/certificates.h"
#include "common/access/credentials.h"
#include "common/access/enrolment.h"
#include "common/access/site_key.h"

namespace gapless::access {

// The credentials that the other end of a connection has shown: a token, a certificate, both or
// neither.
struct Proof {
  std::string token;
  std::string chain_pem;            // Not yet verified, but its key has signed the handshake.
  TlsSide side = TlsSide::kClient;  // The other end's side of the handshake.
  bool needs_certificate = false;   // A token alone will not do.
  bool is_named_target = false;     // This side has dialled it, and has confined it to one child.
};

// The certificates and credentials in force at one moment. A field is null without its flag.
struct Policy {
  // Checks that `proof` has `right`. Returns the child that the right is confined to, or "" if it
  // covers every child. Fails with Unauthenticated if no credential in `proof` is known, and with
  // PermissionDenied if one is known but lacks the right. Each message says what to do about it.
  absl::StatusOr<std::string> Authorize(const Proof& proof, Right right, Time now) const;

  // The token of --peer-token-file, or else the bare token of --token-file, or else "".
  std::string TokenForPeers() const;

  std::shared_ptr<const Identity> identity;
  std::shared_ptr<const Authorities> authorities;
  std::shared_ptr<const Credentials> credentials;  // Without them everybody has every right.
  std::shared_ptr<const std::string> peer_token;
  std::shared_ptr<const Enrolment>
      enrolment;                        // On a child. It alone decides how parents are dialled.
  std::shared_ptr<SiteKeys> site_keys;  // On a parent.
  http::TlsContext http_context;

  // Compares the pointers, and so tells whether a field has been replaced.
  bool operator==(const Policy&) const = default;
};

}  // namespace gapless::access
