#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/http/tls_context.h"

struct x509_store_st;

namespace gapless::access {

enum class TlsSide : uint8_t { kClient, kServer };

// The period in which a certificate can be used. This machine's clock may be wrong, so parsing does
// not check the period.
struct Validity {
  // Returns FailedPrecondition if `now` is outside the period.
  absl::Status Check(Time now) const;

  Time starts;
  Time expires;
};

// This service's certificate chain, and the private key that matches it.
struct Identity {
  static absl::StatusOr<Identity> Parse(std::string_view chain, std::string_view key);

  // Encoded again from what was parsed, so that gRPC is given nothing that Parse has not checked.
  std::string chain_pem;
  std::string key_pem;
  Validity validity;  // The period in which every certificate of the chain is valid.
};

// The certificates of --tls-ca. Each is trusted by itself, be it a root or an intermediate. Safe
// from any thread.
class Authorities {
 public:
  // Leaves out damaged certificates, and fails if no other remains.
  static absl::StatusOr<Authorities> Parse(std::string_view text);

  // Verifies the chain that the `side` of a handshake has shown, with its own certificate first.
  // Returns that certificate's DNS names and common name.
  absl::StatusOr<std::vector<std::string>> Verify(std::string_view chain_pem, TlsSide side,
                                                  Time now) const;

  const std::string& pem() const { return pem_; }
  // gRPC accepts a server's chain only if it ends at a root, or at a certificate that is marked as
  // trusted. This is pem() with each certificate so marked, so that an intermediate will do.
  const std::string& trusted_pem() const { return trusted_pem_; }
  // An expired authority may stay in the file beside its successor. So this period runs from the
  // earliest start to the latest expiry.
  const Validity& validity() const { return validity_; }
  // Names the first certificate that was left out.
  const absl::Status& fault() const { return fault_; }

 private:
  std::shared_ptr<x509_store_st> store_;
  std::string pem_;
  std::string trusted_pem_;
  Validity validity_;
  absl::Status fault_;
};

// The TLS context of the HTTP listener. With `authorities`, the handshake asks for a client's
// certificate and accepts any. Policy::Authorize verifies the certificate for each request instead,
// so that a change of --tls-ca also applies to connections that are open.
absl::StatusOr<http::TlsContext> MakeTlsContext(const Identity& identity,
                                                const Authorities* authorities);

}  // namespace gapless::access
