#include "common/http/server/dispatcher.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/http/server/exchange.h"

namespace gapless::http {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using IoError = boost::system::error_code;

constexpr Millis kIdleTimeout = std::chrono::minutes(6);    // Until a request's head is whole.
constexpr Millis kStallTimeout = std::chrono::seconds(60);  // Within a body, in or out.
constexpr Millis kPauseLimit = std::chrono::seconds(10);    // See HttpResponse::is_in_the_way.
constexpr Millis kDrainTimeout = std::chrono::seconds(5);
constexpr Millis kAcceptPause{100};
constexpr size_t kFirstWorkers = 4;

void LogTlsFailure(const IoError& error) {
  if (error.category() != asio::error::get_ssl_category()) return;
  const char* const reason = ERR_reason_error_string(static_cast<unsigned>(error.value()));
  LogWarn("TLS failed on the HTTP port",
          {{"reason", reason == nullptr ? "no reason is given" : reason},
           {"remedy", "the client must trust --tls-cert, and speak TLS 1.2 or later"}});
}

}  // namespace

// Tells the workers that the server is stopping, also while they wait in poll().
struct StopSignal {
  std::atomic<bool> is_set = false;
  const FileDescriptor event{eventfd(0, EFD_CLOEXEC)};
};

// Asio's blocking calls cannot time out. So the socket is non-blocking, and these calls leave the
// waiting to `await`, which is given poll()'s events and returns false to give up.
struct TimedSocket : Tcp::socket {
  explicit TimedSocket(Tcp::socket socket) : Tcp::socket(std::move(socket)) {}

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, IoError& error) {
    while (true) {
      const size_t size = Tcp::socket::read_some(buffers, error);
      if (error != asio::error::would_block || !await(POLLIN)) return size;
    }
  }

  template <typename Buffers>
  size_t write_some(const Buffers& buffers, IoError& error) {
    while (true) {
      const size_t size = Tcp::socket::write_some(buffers, error);
      if (error != asio::error::would_block || !await(POLLOUT)) return size;
    }
  }

  // Makes it a socket of another context. After a failure it is closed, which the next call
  // reports.
  void MoveTo(const executor_type& executor) {
    IoError error;
    FileDescriptor descriptor(release(error));
    Tcp::socket moved(executor);
    // Asio does not use the protocol of a socket that is already connected.
    if (!error) moved.assign(Tcp::v6(), descriptor.get(), error);
    if (!error) descriptor.Release();
    if (!error) moved.non_blocking(true, error);
    if (error) moved.close(error);
    Tcp::socket::operator=(std::move(moved));
  }

  std::function<bool(int16_t)> await;
};

// A connection belongs either to the watching thread or, within RunOnWorker(), to one worker.
class TcpConnection final : public Connection {
 public:
  // With `tls`, the client must begin a handshake. `socket` is non-blocking.
  TcpConnection(Tcp::socket socket, TlsContext tls, const StopSignal& stop)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        stop_(stop),
        due_tls_(std::move(tls)) {
    socket_.await = [this](int16_t events) {
      waited_ = Await(events);
      return waited_.ok();
    };
  }

  asio::steady_timer& deadline() { return deadline_; }
  // The client has begun in clear where TLS is due. What is written to it goes in clear.
  bool lacks_tls() const { return due_tls_ && !buffered().empty(); }
  bool is_draining() const { return is_draining_; }

  // Calls `done` once more input is buffered, or with false at the end of the input. `done` must
  // keep the connection alive.
  void AsyncReceive(std::function<void(bool)> done) {
    if (!due_tls_) return AsyncRead(std::move(done));
    socket_.async_receive(asio::buffer(piece_.data(), 1), Tcp::socket::message_peek,
                          [this, done = std::move(done)](const IoError& error, size_t) {
                            if (error) return done(false);
                            if (piece_[0] == SSL3_RT_HANDSHAKE) BeginTls();
                            AsyncRead(done);
                          });
  }

  // The socket is in `unwatched` meanwhile, or each of its packets would wake the watching thread.
  bool RunOnWorker(const HttpDispatcher::Serve& serve, asio::io_context& unwatched) {
    socket_.MoveTo(unwatched.get_executor());
    may_wait_ = true;
    const bool reusable = serve(*this);
    may_wait_ = false;
    socket_.MoveTo(deadline_.get_executor());
    ShrinkInput();
    return reusable;
  }

  // Ends the output, and drops the input from now on. Closing with input unread would reset the
  // connection, and the client could lose the last response.
  void Drain() {
    IoError ignored;
    if (tls_) tls_->shutdown(ignored);
    tls_.reset();
    due_tls_.reset();
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    is_draining_ = true;
  }

  void Close() {
    IoError ignored;
    socket_.close(ignored);
  }

  absl::Status Receive() override {
    GAPLESS_RETURN_IF_ERROR(CheckRunning());
    std::array<char, 64 * kKiB> piece;
    IoError error;
    const size_t size = tls_ ? tls_->read_some(asio::buffer(piece), error)
                             : socket_.read_some(asio::buffer(piece), error);
    AddInput({piece.data(), size});
    return error ? Failure(error, absl::InvalidArgumentError("the request was cut short"))
                 : absl::OkStatus();
  }

  absl::Status Write(std::string_view bytes, const std::function<bool()>& is_in_the_way) override {
    const asio::const_buffer buffer(bytes.data(), bytes.size());
    IoError error;
    is_in_the_way_ = is_in_the_way;
    tls_ ? asio::write(*tls_, buffer, error) : asio::write(socket_, buffer, error);
    is_in_the_way_ = nullptr;
    return error ? Failure(error, absl::CancelledError("the client has gone")) : absl::OkStatus();
  }

  absl::Status CheckRunning() const override {
    return stop_.is_set ? absl::UnavailableError("the service is stopping") : absl::OkStatus();
  }

  bool HasClientClosed() override {
    pollfd closed{.fd = socket_.native_handle(), .events = POLLRDHUP};
    return poll(&closed, 1, 0) > 0;
  }

  HttpCaller Caller() override {
    HttpCaller caller;
    IoError error;
    if (const Tcp::endpoint peer = socket_.remote_endpoint(error); !error) {
      caller.address = std::string(absl::StripPrefix(peer.address().to_string(), "::ffff:"));
      caller.port = peer.port();
      caller.called_port = socket_.local_endpoint(error).port();
    }
    if (const X509* own = tls_ ? SSL_get0_peer_certificate(tls_->native_handle()) : nullptr) {
      caller.chain_pem = ToPem(own);
      const STACK_OF(X509)* const others = SSL_get_peer_cert_chain(tls_->native_handle());
      for (int i = 0; i < sk_X509_num(others); ++i) {
        caller.chain_pem += ToPem(sk_X509_value(others, i));
      }
    }
    return caller;
  }

 private:
  // OpenSSL does the handshake as part of the first read.
  void BeginTls() {
    SSL* const session = SSL_new(due_tls_.get());
    GAPLESS_CHECK(session != nullptr);
    due_tls_.reset();
    SSL_set_accept_state(session);
    tls_.emplace(socket_, session);
  }

  void AsyncRead(std::function<void(bool)> done) {
    auto on_read = [this, done = std::move(done)](const IoError& error, size_t size) {
      LogTlsFailure(error);
      if (!is_draining_) AddInput({piece_.data(), size});
      done(!error);
    };
    if (tls_) return tls_->async_read_some(asio::buffer(piece_), std::move(on_read));
    socket_.async_read_some(asio::buffer(piece_), std::move(on_read));
  }

  absl::Status Await(int16_t events) const {
    if (!may_wait_) return absl::UnavailableError("the watching thread waits for no client");
    constexpr Millis kStep = std::chrono::seconds(1);
    std::array<pollfd, 2> fds{
        {{.fd = fd_, .events = events}, {.fd = stop_.event.get(), .events = POLLIN}}};
    for (Millis waited = kStep; poll(fds.data(), fds.size(), kStep.count()) == 0; waited += kStep) {
      if (waited >= kStallTimeout ||
          (waited >= kPauseLimit && is_in_the_way_ && is_in_the_way_())) {
        return HttpError(408, absl::StrCat("the client stalled for ", FormatDuration(waited)));
      }
    }
    return CheckRunning();
  }

  // Why a read or write failed: because Await() gave up, or else for the reason `broken`.
  absl::Status Failure(const IoError& error, const absl::Status& broken) const {
    LogTlsFailure(error);
    return error == asio::error::would_block ? waited_ : broken;
  }

  TimedSocket socket_;
  const int fd_ = socket_.native_handle();
  asio::steady_timer deadline_;
  const StopSignal& stop_;
  TlsContext due_tls_;  // Until the client's first byte begins a handshake.
  std::optional<asio::ssl::stream<TimedSocket&>> tls_;
  std::array<char, 8 * kKiB> piece_;  // The watching thread reads into this.
  bool is_draining_ = false;
  bool may_wait_ = false;
  std::function<bool()> is_in_the_way_;  // That of the write in progress.
  absl::Status waited_;                  // The result of the latest Await().
};

// But for the constructor and the destructor, the methods run on the watching thread. Workers get
// their jobs through `jobs_` and report through `io_`, so nothing here needs a lock.
class HttpDispatcher::Impl {
 public:
  Impl(FileDescriptor listener, TlsSource tls, size_t max_workers, Serve serve)
      : tls_(std::move(tls)),
        max_workers_(max_workers),
        serve_(std::move(serve)),
        // Asio does not use the protocol of a socket that is already bound.
        acceptor_(io_, Tcp::v6(), listener.Release()) {
    GAPLESS_CHECK(stop_.event.valid());
    // Health probes need these workers even when no further thread can start.
    for (size_t i = 0; i < kFirstWorkers; ++i) workers_.emplace_back([this] { jobs_.run(); });
    Accept();
    watcher_ = std::jthread([this] { io_.run(); });
  }

  ~Impl() {
    stop_.is_set = true;
    eventfd_write(stop_.event.get(), 1);
    io_.stop();
    jobs_.stop();
  }

 private:
  using Client = std::shared_ptr<TcpConnection>;

  void Accept() {
    acceptor_.async_accept([this](IoError error, Tcp::socket socket) {
      if (!error) socket.non_blocking(true, error);
      if (!error) {
        Admit(std::make_shared<TcpConnection>(std::move(socket), tls_ ? tls_() : nullptr, stop_));
        return Accept();
      }
      LogWarn("cannot take an HTTP connection",
              {{"reason", absl::ErrnoToStatus(error.value(), "accept")}});
      accept_pause_.expires_after(kAcceptPause);
      accept_pause_.async_wait([this](const IoError&) { Accept(); });
    });
  }

  void Admit(const Client& client) {
    if (watched_.size() + dispatched_ >= kMaxConnections && !watched_.empty()) {
      Close(Client(*std::ranges::min_element(
          watched_, {}, [](const Client& other) { return other->deadline().expiry(); })));
    }
    if (dispatched_ < kMaxConnections) return Watch(client, kIdleTimeout);
    Refuse(client, 503, absl::StrCat("all ", kMaxConnections, " connections are busy"));
  }

  // Closes the connection after `timeout`, unless a worker has it by then.
  void Watch(const Client& client, Millis timeout) {
    watched_.insert(client);
    client->deadline().expires_after(timeout);
    client->deadline().async_wait([this, client](const IoError& cancelled) {
      // A timer that has just fired cannot be cancelled, so its handler may be out of date.
      const bool is_due = client->deadline().expiry() <= std::chrono::steady_clock::now();
      if (!cancelled && is_due && watched_.contains(client)) Close(client);
    });
    Examine(client);
  }

  void Unwatch(const Client& client) {
    client->deadline().cancel();
    watched_.erase(client);
  }

  void Close(const Client& client) {
    Unwatch(client);
    client->Close();
  }

  // Dispatches a whole head, refuses what cannot become one, and otherwise reads on.
  void Examine(const Client& client) {
    const std::string_view head =
        client->is_draining() ? "" : client->buffered().substr(0, kMaxHeadBytes);
    const bool has_method = !head.empty() && absl::ascii_isupper(head.front());
    if (client->lacks_tls()) {
      Refuse(client, 400, "this port speaks TLS: use https://");
    } else if (has_method && head.find(kEndOfHead) != std::string_view::npos) {
      Dispatch(client);
    } else if (head.size() == kMaxHeadBytes) {
      Refuse(client, 431,
             absl::StrCat("the headers are larger than the limit of ", FormatSize(kMaxHeadBytes)));
    } else if (!head.empty() && (!has_method || head.find("\n\n") != std::string_view::npos)) {
      Refuse(client, 400, tls_ ? "this port speaks HTTP/1.1" : "this port speaks plain HTTP/1.1");
    } else {
      client->AsyncReceive([this, client](bool has_input) {
        has_input&& watched_.contains(client) ? Examine(client) : Close(client);
      });
    }
  }

  void Refuse(const Client& client, int code, std::string_view reason) {
    RefuseRequest(*client, HttpError(code, reason));
    Drain(client);
  }

  void Drain(const Client& client) {
    client->Drain();
    Watch(client, kDrainTimeout);
  }

  void Dispatch(const Client& client) {
    Unwatch(client);
    if (++dispatched_ > workers_.size() && workers_.size() < max_workers_) AddWorker();
    asio::post(jobs_, [this, owned = client]() mutable {
      const bool reusable = owned->RunOnWorker(serve_, unwatched_);
      asio::post(io_, [this, returned = std::move(owned), reusable] {
        --dispatched_;
        reusable ? Watch(returned, kIdleTimeout) : Drain(returned);
      });
    });
  }

  void AddWorker() {
    try {
      workers_.emplace_back([this] { jobs_.run(); });
    } catch (const std::system_error& error) {
      LogWarn("cannot start a thread, so an HTTP request waits for another to end",
              {{"reason", error.what()}});
    }
  }

  const TlsSource tls_;  // Empty for plain HTTP.
  const size_t max_workers_;
  const Serve serve_;
  StopSignal stop_;

  // The order matters for the end. The watching thread adds workers, so it is joined before them.
  // Jobs that never ran own sockets, so `jobs_` is destroyed before `io_`.
  asio::io_context unwatched_;  // No thread runs it.
  // A context opens descriptors for its first socket, and later there may be none to spare.
  const Tcp::socket first_unwatched_{unwatched_};
  asio::io_context io_;
  asio::io_context jobs_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_workers_{jobs_.get_executor()};
  Tcp::acceptor acceptor_;
  asio::steady_timer accept_pause_{io_};
  std::set<Client> watched_;
  size_t dispatched_ = 0;  // Connections that a worker has, or that wait for one.
  std::vector<std::jthread> workers_;
  std::jthread watcher_;
};

HttpDispatcher::HttpDispatcher(FileDescriptor listener, TlsSource tls, size_t max_workers,
                               Serve serve)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(tls), max_workers,
                                   std::move(serve))) {}

HttpDispatcher::~HttpDispatcher() = default;

}  // namespace gapless::http
