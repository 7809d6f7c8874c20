#pragma once

#include <openssl/pem.h>

#include <memory>
#include <string>
#include <string_view>

#include "common/http/tls_context.h"

// Owners of OpenSSL's objects, for this folder's sources alone.
namespace gapless::access {

template <auto Free>
struct FreeWith {
  void operator()(auto* pointer) const { Free(pointer); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using Bio = Owned<BIO, BIO_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;

inline Bio MemoryBio(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// Without this callback, OpenSSL would ask for a passphrase at the terminal.
inline int NoPassphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
  return -1;
}

inline std::string KeyPem(const PrivateKey& key) {
  const Bio output(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(output.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return http::WrittenTo(output.get());
}

}  // namespace gapless::access
