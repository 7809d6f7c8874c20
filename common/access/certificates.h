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

namespace gapless {

enum class TlsSide : uint8_t { kClient, kServer };

// When a certificate can be used. A clock may be wrong, so a file loads whatever the time is.
struct Validity {
  // FailedPrecondition outside it.
  absl::Status Check(Time now) const;

  Time starts;
  Time expires;
};

// This service's certificate and key, which belong together.
struct Identity {
  static absl::StatusOr<Identity> Parse(std::string_view chain, std::string_view key);

  // Written afresh, so that gRPC reads just what was checked.
  std::string chain_pem;
  std::string key_pem;
  Validity validity;  // While the whole chain is valid.
};

// The certificates of --tls-ca. Each is trusted by itself, be it a root or an intermediate. Safe
// from any thread.
class Authorities {
 public:
  // Leaves out damaged certificates, and fails if no other remains.
  static absl::StatusOr<Authorities> Parse(std::string_view text);

  // The DNS names and the common name of a certificate that these vouch for. `chain_pem` is what
  // the `side` of a handshake has shown, its own certificate first.
  absl::StatusOr<std::vector<std::string>> Verify(std::string_view chain_pem, TlsSide side,
                                                  Time now) const;

  const std::string& pem() const { return pem_; }
  // For a verifier of servers that, like gRPC's, would otherwise end a chain only at a root.
  const std::string& trusted_pem() const { return trusted_pem_; }
  // From the first start to the last expiry, since an old one may stay beside its successor.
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

// For the HTTP listener. With `authorities` it asks for a client's certificate, and takes any: what
// that is worth is decided for each request.
absl::StatusOr<TlsContext> MakeTlsContext(const Identity& identity, const Authorities* authorities);

}  // namespace gapless
