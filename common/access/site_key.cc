#include "common/access/site_key.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include <array>

#include "common/access/openssl.h"

namespace gapless::access {
namespace {

const unsigned char* Unsigned(const char* text) {
  return reinterpret_cast<const unsigned char*>(text);
}

bool HasSiteSubject(const X509* certificate) {
  std::array<char, 32> name{};
  return X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(),
                                   name.size()) > 0 &&
         std::string_view(name.data()) == kSiteSubject;
}

}  // namespace

absl::StatusOr<Identity> MakeSiteKey() {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg): it is OpenSSL's interface.
  const PrivateKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509, X509_free> certificate(X509_new());
  X509* const made = certificate.get();
  X509_NAME* const subject = X509_get_subject_name(made);
  // The end is RFC 5280's way to say that there is none.
  if (!key || X509_set_version(made, X509_VERSION_3) != 1 ||
      ASN1_INTEGER_set(X509_get_serialNumber(made), 1) != 1 ||
      ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "19700101000000Z") != 1 ||
      ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") != 1 ||
      X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC, Unsigned(kSiteSubject), -1,
                                 -1, 0) != 1 ||
      X509_set_issuer_name(made, subject) != 1 || X509_set_pubkey(made, key.get()) != 1 ||
      X509_sign(made, key.get(), EVP_sha256()) == 0) {
    return absl::InternalError("cannot make a key: " + http::TakeTlsError());
  }
  return Identity::Parse(http::ToPem(made), KeyPem(key));
}

std::optional<std::string> SiteKeyHash(std::string_view pem) {
  if (pem.empty()) return std::nullopt;
  const Owned<X509, X509_free> certificate(
      PEM_read_bio_X509(MemoryBio(pem).get(), nullptr, NoPassphrase, nullptr));
  unsigned char* key = nullptr;
  const int key_bytes = certificate && HasSiteSubject(certificate.get())
                            ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate.get()), &key)
                            : 0;
  ERR_clear_error();
  if (key_bytes <= 0) return std::nullopt;
  std::string hash(kSiteKeyHashBytes, '\0');
  SHA256(key, key_bytes, reinterpret_cast<unsigned char*>(hash.data()));
  OPENSSL_free(key);
  return hash;
}

}  // namespace gapless::access
