#include "common/http/server/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless {

TlsSession::TlsSession(const TlsContext& context, int socket)
    : ssl_(SSL_new(context.get()), SSL_free), awaited_(POLLIN) {
  GAPLESS_CHECK(ssl_ != nullptr && SSL_set_fd(ssl_.get(), socket) == 1);
  SSL_set_accept_state(ssl_.get());
}

ssize_t TlsSession::Receive(std::span<char> buffer) {
  // A record must fit, since poll() does not see what OpenSSL holds back.
  GAPLESS_CHECK(buffer.size() >= SSL3_RT_MAX_PLAIN_LENGTH);
  ERR_clear_error();
  return Outcome(SSL_read(ssl_.get(), buffer.data(), static_cast<int>(buffer.size())));
}

ssize_t TlsSession::Send(std::string_view bytes) {
  ERR_clear_error();
  const int size = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  return Outcome(SSL_write(ssl_.get(), bytes.data(), size));
}

ssize_t TlsSession::Outcome(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  awaited_ = error == SSL_ERROR_WANT_WRITE ? POLLOUT : POLLIN;
  if (error == SSL_ERROR_NONE) return result;
  if (error == SSL_ERROR_SSL) {
    LogWarn("TLS failed on the HTTP port",
            {{"reason", TakeTlsError()},
             {"remedy", "the client must trust --tls-cert, and speak TLS 1.2 or later"}});
  }
  has_failed_ |= error == SSL_ERROR_SSL || error == SSL_ERROR_SYSCALL;
  errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
  return -1;
}

void TlsSession::Close() {
  if (!has_failed_) SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

std::string TlsSession::PeerChainPem() const {
  const X509* const own = SSL_get0_peer_certificate(ssl_.get());
  if (own == nullptr) return "";
  std::string pem = ToPem(own);
  const STACK_OF(X509)* const others = SSL_get_peer_cert_chain(ssl_.get());
  for (int i = 0; i < sk_X509_num(others); ++i) pem += ToPem(sk_X509_value(others, i));
  return pem;
}

}  // namespace gapless
