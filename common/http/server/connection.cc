#include "common/http/server/connection.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/base/units.h"

namespace gapless {

Connection::Connection(FileDescriptor socket, const Event* stop, TlsContext tls)
    : socket_(std::move(socket)), stop_(stop), due_tls_(std::move(tls)) {}

HttpCaller Connection::Caller() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  if (getpeername(fd(), address, &size) == 0) {
    getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return {std::string(absl::StripPrefix(host.data(), "::ffff:")), tls_ ? tls_->PeerChainPem() : ""};
}

int Connection::awaited() const { return tls_ ? tls_->awaited() : POLLIN; }

bool Connection::BeginTlsIfSpoken() {
  constexpr char kHandshakeRecord = 0x16;
  char first = 0;
  const ssize_t size = recv(fd(), &first, 1, MSG_PEEK);
  if (size < 0) return errno != EAGAIN && errno != EINTR;
  if (first == kHandshakeRecord) tls_.emplace(std::exchange(due_tls_, nullptr), fd());
  return true;
}

absl::Status Connection::CheckRunning() const {
  return stop_->is_set() ? absl::UnavailableError("the service is stopping") : absl::OkStatus();
}

bool Connection::HasClientClosed() const {
  pollfd closed{.fd = fd(), .events = POLLRDHUP};
  return poll(&closed, 1, 0) > 0;
}

bool Connection::Receive() {
  buffer_.erase(0, std::exchange(consumed_, 0));
  if (due_tls_ && buffer_.empty() && !BeginTlsIfSpoken()) return true;
  std::array<char, 64 * kKiB> piece;
  const ssize_t size = tls_ ? tls_->Receive(piece) : recv(fd(), piece.data(), piece.size(), 0);
  if (size < 0) return errno == EAGAIN || errno == EINTR;
  buffer_.append(piece.data(), size);
  return size > 0;
}

absl::StatusOr<std::string_view> Connection::Read(size_t max_bytes) {
  while (buffered().empty()) {
    GAPLESS_RETURN_IF_ERROR(Await(awaited()));
    if (!Receive()) return absl::InvalidArgumentError("the request was cut short");
  }
  const std::string_view bytes = buffered().substr(0, max_bytes);
  consumed_ += bytes.size();
  return bytes;
}

absl::Status Connection::Write(std::string_view bytes, const std::function<bool()>& is_in_the_way) {
  while (!bytes.empty()) {
    const ssize_t size = TryWrite(bytes);
    if (size >= 0) {
      bytes.remove_prefix(size);
    } else if (errno == EAGAIN || errno == EINTR) {
      GAPLESS_RETURN_IF_ERROR(Await(tls_ ? awaited() : POLLOUT, is_in_the_way));
    } else {
      return absl::CancelledError("the client has gone");
    }
  }
  return absl::OkStatus();
}

ssize_t Connection::TryWrite(std::string_view bytes) {
  return tls_ ? tls_->Send(bytes) : send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Connection::ShrinkBuffer() {
  buffer_.erase(0, std::exchange(consumed_, 0));
  buffer_.shrink_to_fit();
}

void Connection::EndOutput() {
  if (tls_) tls_->Close();
  // What still arrives is only dropped.
  tls_.reset();
  due_tls_.reset();
  shutdown(socket_.get(), SHUT_WR);
}

absl::Status Connection::Await(int events, const std::function<bool()>& is_in_the_way) {
  constexpr Millis kStep = std::chrono::seconds(1);
  std::array<pollfd, 2> fds{{{.fd = fd(), .events = static_cast<int16_t>(events)},
                             {.fd = stop_->fd(), .events = POLLIN}}};
  for (Millis waited = kStep; poll(fds.data(), fds.size(), kStep.count()) == 0; waited += kStep) {
    if (waited >= kStallTimeout || (waited >= kPauseLimit && is_in_the_way && is_in_the_way())) {
      return HttpError(408, absl::StrCat("the client stalled for ", FormatDuration(waited)));
    }
  }
  return CheckRunning();
}

}  // namespace gapless
