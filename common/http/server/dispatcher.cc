#include "common/http/server/dispatcher.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/http/server/exchange.h"

namespace gapless {
namespace {

constexpr Millis kDrainTimeout = std::chrono::seconds(5);
constexpr Millis kAcceptPause{100};
constexpr size_t kFirstWorkers = 4;

}  // namespace

HttpDispatcher::HttpDispatcher(FileDescriptor listener, TlsSource tls, size_t max_workers,
                               Serve serve)
    : listener_(std::move(listener)),
      tls_(std::move(tls)),
      max_workers_(max_workers),
      serve_(std::move(serve)) {
  // The probes need these, also when no further thread can start.
  for (size_t i = 0; i < kFirstWorkers; ++i) workers_.emplace_back([this] { Work(); });
  watcher_ = std::jthread([this] { Watch(); });
}

HttpDispatcher::~HttpDispatcher() {
  const std::scoped_lock lock(mutex_);
  stop_.Set();
  work_.notify_all();
}

HttpDispatcher::Watched HttpDispatcher::Idle(Connection connection) {
  connection.ShrinkBuffer();
  return {std::move(connection), MonotonicNow() + kIdleTimeout};
}

HttpDispatcher::Watched HttpDispatcher::Draining(Connection connection) {
  connection.EndOutput();
  return {std::move(connection), MonotonicNow() + kDrainTimeout, true};
}

void HttpDispatcher::Watch() {
  while (!stop_.is_set()) {
    const bool accepting = MonotonicNow() >= accept_from_;
    Instant wake = accepting ? MonotonicNow() + kIdleTimeout : accept_from_;
    std::vector<pollfd> fds;
    for (const Watched& watched : watched_) {
      const Connection& connection = watched.connection;
      fds.push_back({.fd = connection.fd(), .events = static_cast<int16_t>(connection.awaited())});
      wake = std::min(wake, watched.deadline);
    }
    for (const int fd : {stop_.fd(), returning_.fd(), accepting ? listener_.get() : -1}) {
      fds.push_back({.fd = fd, .events = POLLIN});
    }
    const Millis timeout = std::max(std::chrono::ceil<Millis>(wake - MonotonicNow()), Millis(0));
    poll(fds.data(), fds.size(), static_cast<int>(timeout.count()));

    const Instant now = MonotonicNow();
    auto polled = fds.begin();
    for (Watched& watched : std::exchange(watched_, {})) {
      const bool readable = (polled++)->revents != 0;
      if (now >= watched.deadline) continue;
      if (!readable) {
        watched_.push_back(std::move(watched));
      } else if (watched.connection.Receive()) {
        Place(std::move(watched));
      }
    }
    returning_.Clear();
    std::unique_lock lock(mutex_);
    std::vector<Watched> returned = std::exchange(returned_, {});
    lock.unlock();
    dispatched_ -= returned.size();
    for (Watched& watched : returned) Place(std::move(watched));
    if (fds.back().revents != 0) Accept();
  }
}

void HttpDispatcher::Accept() {
  FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid()) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    LogWarn("cannot take an HTTP connection", {{"reason", absl::ErrnoToStatus(errno, "accept")}});
    accept_from_ = MonotonicNow() + kAcceptPause;
    return;
  }
  if (watched_.size() + dispatched_ >= kMaxConnections && !watched_.empty()) {
    watched_.erase(std::ranges::min_element(watched_, {}, &Watched::deadline));
  }
  Connection connection(std::move(socket), &stop_, tls_ ? tls_() : nullptr);
  if (dispatched_ >= kMaxConnections) {
    Refuse(std::move(connection), "503 Service Unavailable",
           absl::StrCat("all ", kMaxConnections, " connections are busy"));
  } else {
    watched_.push_back(Idle(std::move(connection)));
  }
}

void HttpDispatcher::Place(Watched watched) {
  if (watched.draining) watched.connection.DropInput();
  const std::string_view head = watched.connection.buffered().substr(0, kMaxHeadBytes);
  if (watched.connection.lacks_tls()) {
    Refuse(std::move(watched.connection), "400 Bad Request", "this port speaks TLS: use https://");
  } else if (head.find(kEndOfHead) != std::string_view::npos && absl::ascii_isupper(head.front())) {
    if (++dispatched_ > workers_.size() && workers_.size() < max_workers_) AddWorker();
    const std::scoped_lock lock(mutex_);
    ready_.push_back(std::move(watched.connection));
    work_.notify_one();
  } else if (head.size() == kMaxHeadBytes) {
    Refuse(std::move(watched.connection), "431 Request Header Fields Too Large",
           absl::StrCat("the headers are larger than the limit of ", FormatSize(kMaxHeadBytes)));
  } else if (!head.empty() &&
             (!absl::ascii_isupper(head.front()) || head.find("\n\n") != std::string_view::npos)) {
    Refuse(std::move(watched.connection), "400 Bad Request",
           tls_ ? "this port speaks HTTP/1.1" : "this port speaks plain HTTP/1.1");
  } else {
    watched_.push_back(std::move(watched));
  }
}

void HttpDispatcher::Refuse(Connection connection, std::string_view status,
                            std::string_view reason) {
  const std::string response = absl::StrCat(
      "HTTP/1.1 ", ToAbsl(status), "\r\nConnection: close\r\nContent-Type: text/plain\r\n",
      "Content-Length: ", reason.size() + 1, "\r\n\r\n", ToAbsl(reason), "\n");
  // One try, since this thread never waits for a client.
  connection.TryWrite(response);
  watched_.push_back(Draining(std::move(connection)));
}

std::optional<Connection> HttpDispatcher::NextRequest() {
  std::unique_lock lock(mutex_);
  work_.wait(lock, [&] { return stop_.is_set() || !ready_.empty(); });
  if (stop_.is_set()) return std::nullopt;
  Connection connection = std::move(ready_.front());
  ready_.pop_front();
  return connection;
}

void HttpDispatcher::AddWorker() {
  try {
    workers_.emplace_back([this] { Work(); });
  } catch (const std::system_error& error) {
    LogWarn("cannot start a thread, so an HTTP request waits for another to end",
            {{"reason", error.what()}});
  }
}

void HttpDispatcher::Work() {
  while (std::optional<Connection> connection = NextRequest()) {
    const bool reusable = serve_(*connection);
    const std::scoped_lock lock(mutex_);
    returned_.push_back(reusable ? Idle(*std::move(connection)) : Draining(*std::move(connection)));
    returning_.Set();
  }
}

}  // namespace gapless
