#include "common/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>

#include "absl/time/time.h"
#include "common/access/openssl.h"
#include "common/base/status.h"

namespace gapless::access {
namespace {

void FreeChain(STACK_OF(X509) * chain) { sk_X509_pop_free(chain, X509_free); }
void FreeBytes(unsigned char* bytes) { OPENSSL_free(bytes); }

struct Chain {
  X509* first() const { return all.front(); }

  Owned<STACK_OF(X509), FreeChain> stack{sk_X509_new_null()};
  std::vector<X509*> all;
  absl::Status fault;  // Why a certificate is left out, or why there is none.
};

Chain ReadIntactCertificates(std::string_view text) {
  const Bio input = MemoryBio(text);
  Chain chain;
  while (BIO_ctrl_pending(input.get()) > 0) {
    ERR_clear_error();
    if (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, NoPassphrase, nullptr)) {
      sk_X509_push(chain.stack.get(), certificate);
      chain.all.push_back(certificate);
    } else if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
      chain.fault.Update(absl::InvalidArgumentError(
          absl::StrCat("certificate ", chain.all.size() + 1, " is damaged or cut short")));
    }
  }
  ERR_clear_error();
  if (chain.all.empty()) {
    chain.fault.Update(
        absl::InvalidArgumentError("expected a certificate in PEM, from BEGIN CERTIFICATE on"));
  }
  return chain;
}

// Fails unless `text` has at least one certificate, and none that is damaged.
absl::StatusOr<Chain> ReadChain(std::string_view text) {
  Chain chain = ReadIntactCertificates(text);
  if (!chain.fault.ok()) return chain.fault;
  return chain;
}

absl::StatusOr<PrivateKey> ReadKey(std::string_view text) {
  PrivateKey key(PEM_read_bio_PrivateKey(MemoryBio(text).get(), nullptr, NoPassphrase, nullptr));
  ERR_clear_error();
  if (key) return key;
  return absl::InvalidArgumentError(text.find("ENCRYPTED") == std::string_view::npos
                                        ? "expected a whole private key in PEM"
                                        : "the key has a passphrase; openssl pkey removes it");
}

std::string ChainPem(const Chain& chain) {
  std::string pem;
  for (X509* certificate : chain.all) pem += http::ToPem(certificate);
  return pem;
}

// OpenSSL ends a chain at a certificate that is marked as trusted, even if it is not self-signed.
std::string TrustedForServersPem(const Chain& chain) {
  const Bio output(BIO_new(BIO_s_mem()));
  for (const X509* certificate : chain.all) {
    const Owned<X509, X509_free> marked(X509_dup(certificate));
    X509_add1_trust_object(marked.get(), OBJ_nid2obj(NID_server_auth));
    PEM_write_bio_X509_AUX(output.get(), marked.get());
  }
  return http::WrittenTo(output.get());
}

Time TimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return {};
  return Time(std::chrono::seconds(timegm(&parts)));
}

Time ValidFrom(const X509* certificate) { return TimeOf(X509_get0_notBefore(certificate)); }
Time ExpiryOf(const X509* certificate) { return TimeOf(X509_get0_notAfter(certificate)); }

std::string InUtc(Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromUnixMillis(ToUnixMillis(time)),
                          absl::UTCTimeZone());
}

void AddName(const ASN1_STRING* name, std::vector<std::string>& names) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, name);
  const Owned<unsigned char, FreeBytes> owner(bytes);
  if (size > 0) names.emplace_back(reinterpret_cast<const char*>(bytes), size);
}

std::vector<std::string> NamesOf(const X509* certificate) {
  std::vector<std::string> names;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> alternatives(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(alternatives.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(alternatives.get(), i);
    if (name->type == GEN_DNS) AddName(name->d.dNSName, names);
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); at >= 0) {
    AddName(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)), names);
  }
  return names;
}

}  // namespace

absl::Status Validity::Check(Time now) const {
  if (now < starts) {
    return absl::FailedPreconditionError("the certificate is not valid until " + InUtc(starts) +
                                         "; is this machine's clock right?");
  }
  if (now <= expires) return absl::OkStatus();
  return absl::FailedPreconditionError("the certificate expired at " + InUtc(expires) +
                                       "; renew it, or set this machine's clock");
}

absl::StatusOr<Identity> Identity::Parse(std::string_view chain, std::string_view key) {
  GAPLESS_ASSIGN_OR_RETURN(const Chain certificates, ReadChain(chain));
  GAPLESS_ASSIGN_OR_RETURN(const PrivateKey private_key, ReadKey(key));
  if (X509_check_private_key(certificates.first(), private_key.get()) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError("the key does not belong to the first certificate");
  }
  Identity identity{ChainPem(certificates),
                    KeyPem(private_key),
                    {ValidFrom(std::ranges::max(certificates.all, {}, ValidFrom)),
                     ExpiryOf(std::ranges::min(certificates.all, {}, ExpiryOf))}};
  GAPLESS_RETURN_IF_ERROR(MakeTlsContext(identity, nullptr).status());
  return identity;
}

absl::StatusOr<Authorities> Authorities::Parse(std::string_view text) {
  const Chain certificates = ReadIntactCertificates(text);
  if (certificates.all.empty()) return certificates.fault;
  Authorities authorities;
  authorities.fault_ = certificates.fault;
  authorities.pem_ = ChainPem(certificates);
  authorities.trusted_pem_ = TrustedForServersPem(certificates);
  authorities.validity_ = {ValidFrom(std::ranges::min(certificates.all, {}, ValidFrom)),
                           ExpiryOf(std::ranges::max(certificates.all, {}, ExpiryOf))};
  authorities.store_.reset(X509_STORE_new(), X509_STORE_free);
  for (X509* one : certificates.all) X509_STORE_add_cert(authorities.store_.get(), one);
  return authorities;
}

absl::StatusOr<std::vector<std::string>> Authorities::Verify(std::string_view chain_pem,
                                                             TlsSide side, Time now) const {
  GAPLESS_ASSIGN_OR_RETURN(const Chain chain, ReadChain(chain_pem));
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  const char* const purpose = side == TlsSide::kClient ? "ssl_client" : "ssl_server";
  if (X509_STORE_CTX_init(context.get(), store_.get(), chain.first(), chain.stack.get()) != 1 ||
      X509_STORE_CTX_set_default(context.get(), purpose) != 1) {
    return absl::InternalError(http::TakeTlsError());
  }
  X509_VERIFY_PARAM* const rules = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_time(rules, ToUnixMillis(now) / 1000);
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_auth_level(rules, http::kTlsSecurityLevel);
  const bool is_verified = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (is_verified) return NamesOf(chain.first());
  return absl::UnauthenticatedError(
      X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));
}

absl::StatusOr<http::TlsContext> MakeTlsContext(const Identity& identity,
                                                const Authorities* authorities) {
  GAPLESS_ASSIGN_OR_RETURN(const Chain chain, ReadChain(identity.chain_pem));
  GAPLESS_ASSIGN_OR_RETURN(const PrivateKey key, ReadKey(identity.key_pem));
  http::TlsContext context = http::NewTlsContext();
  bool is_usable = SSL_CTX_use_certificate(context.get(), chain.first()) == 1 &&
                   SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  for (size_t i = 1; is_usable && i < chain.all.size(); ++i) {
    is_usable = SSL_CTX_add1_chain_cert(context.get(), chain.all[i]) == 1;
  }
  if (!is_usable) return absl::InvalidArgumentError("TLS cannot use it: " + http::TakeTlsError());
  if (authorities == nullptr) return context;

  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // Skip verification altogether. A verify callback could only overrule it, and the error about a
  // bad signature would then stay in OpenSSL's queue and fail the connection's next read.
  SSL_CTX_set_cert_verify_callback(
      context.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  // Name the authorities in the handshake, so that a browser offers only certificates from them.
  GAPLESS_ASSIGN_OR_RETURN(const Chain issuers, ReadChain(authorities->pem()));
  for (X509* issuer : issuers.all) SSL_CTX_add_client_CA(context.get(), issuer);
  return context;
}

}  // namespace gapless::access
