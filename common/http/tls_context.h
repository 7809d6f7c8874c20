#pragma once

#include <functional>
#include <memory>
#include <string>

struct bio_st;
struct ssl_ctx_st;
struct x509_st;

namespace gapless::http {

// OpenSSL's level for 112 bits: RSA keys of 2,048 bits or more, and no SHA-1.
inline constexpr int kTlsSecurityLevel = 2;

using TlsContext = std::shared_ptr<ssl_ctx_st>;
// Gives the context for a new connection.
using TlsSource = std::function<TlsContext()>;

// For a server of TLS 1.2 and 1.3. It has no certificate yet.
TlsContext NewTlsContext();

// Describes the first of OpenSSL's errors on this thread, and clears them all.
std::string TakeTlsError();
std::string WrittenTo(bio_st* memory);
std::string ToPem(const x509_st* certificate);

}  // namespace gapless::http
