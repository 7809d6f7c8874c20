#include "child-svc/netdata/socket.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::child::netdata {
namespace {

constexpr size_t kReadBytes = size_t{32} * 1024;
constexpr char kTlsHandshakeRecord = 22;

std::string PeerOf(const FileDescriptor& fd) {
  sockaddr_storage peer{};
  socklen_t size = sizeof(peer);
  auto* const address = reinterpret_cast<sockaddr*>(&peer);
  std::array<char, NI_MAXHOST> host{};
  if (getpeername(fd.get(), address, &size) == 0) {
    getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return host.data();
}

}  // namespace

Socket::Socket(FileDescriptor fd)
    : fd_(std::move(fd)), address_(PeerOf(fd_)), tls_(nullptr, SSL_free) {}

absl::Status Socket::Accept(const http::TlsContext& context, Instant deadline) {
  char first = 0;
  for (ssize_t result = 0; (result = recv(fd_.get(), &first, 1, MSG_PEEK)) <= 0;) {
    GAPLESS_RETURN_IF_ERROR(AwaitRetry(result, POLLIN, deadline));
  }
  if ((first == kTlsHandshakeRecord) != (context != nullptr)) {
    return absl::FailedPreconditionError(
        context ? "it speaks in clear: add :SSL to the destination in its stream.conf"
                : "it speaks TLS: give --tls-cert and --tls-key");
  }
  if (!context) return absl::OkStatus();
  tls_.reset(SSL_new(context.get()));
  if (!tls_ || SSL_set_fd(tls_.get(), fd_.get()) != 1) {
    return absl::ResourceExhaustedError(http::TakeTlsError());
  }
  // Agents close without TLS's farewell. A row that is cut short is not taken anyway.
  SSL_set_options(tls_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  ERR_clear_error();
  for (int result = 0; (result = SSL_accept(tls_.get())) <= 0;) {
    GAPLESS_RETURN_IF_ERROR(AwaitRetry(result, POLLIN, deadline));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Socket::Read(Instant deadline) {
  buffer_.resize(kReadBytes);
  ERR_clear_error();
  while (true) {
    const ssize_t result = tls_ ? SSL_read(tls_.get(), buffer_.data(), kReadBytes)
                                : recv(fd_.get(), buffer_.data(), kReadBytes, 0);
    if (result > 0) return std::string_view(buffer_.data(), result);
    GAPLESS_RETURN_IF_ERROR(AwaitRetry(result, POLLIN, deadline));
  }
}

absl::Status Socket::Write(std::string_view bytes, Instant deadline) {
  ERR_clear_error();
  while (!bytes.empty()) {
    const ssize_t result = tls_
                               ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                               : send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (result > 0) {
      bytes.remove_prefix(result);
    } else {
      GAPLESS_RETURN_IF_ERROR(AwaitRetry(result, POLLOUT, deadline));
    }
  }
  return absl::OkStatus();
}

void Socket::Cut() const { shutdown(fd_.get(), SHUT_RDWR); }

absl::Status Socket::AwaitRetry(int64_t result, int16_t events, Instant deadline) {
  const int error = errno;
  const int tls_error =
      tls_ ? SSL_get_error(tls_.get(), static_cast<int>(result)) : SSL_ERROR_SYSCALL;
  if (tls_error == SSL_ERROR_WANT_READ || tls_error == SSL_ERROR_WANT_WRITE) {
    events = tls_error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (tls_error == SSL_ERROR_SSL) {
    return absl::FailedPreconditionError("TLS failed: " + http::TakeTlsError());
  } else if (result == 0 || tls_error != SSL_ERROR_SYSCALL) {
    return absl::UnavailableError("the connection is closed");
  } else if (tls_ || (error != EAGAIN && error != EINTR)) {
    return absl::UnavailableError(absl::ErrnoToStatus(error, "the connection failed").message());
  }
  const Millis rest = std::chrono::ceil<Millis>(deadline - MonotonicNow());
  pollfd watched{fd_.get(), events, 0};
  if (rest <= Millis(0) || poll(&watched, 1, static_cast<int>(rest.count())) == 0) {
    return absl::DeadlineExceededError("the agent has stalled");
  }
  return absl::OkStatus();
}

}  // namespace gapless::child::netdata
