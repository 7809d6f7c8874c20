#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "common/http/server/connection.h"

namespace gapless {

// Hands connections to workers, but only once a request's headers are all there.
// One thread watches the others, so idle clients, slow ones and TLS handshakes hold no worker.
// Workers start as they are needed, up to a limit.
class HttpDispatcher {
 public:
  // At the limit, a new connection replaces the one that has been idle for longest.
  static constexpr size_t kMaxConnections = 256;
  static constexpr size_t kMaxHeadBytes = size_t{64} * 1024;
  static constexpr Millis kIdleTimeout = std::chrono::minutes(6);

  // Answers one request, and says whether the connection can carry another.
  using Serve = std::function<bool(Connection&)>;

  HttpDispatcher(FileDescriptor listener, TlsSource tls, size_t max_workers, Serve serve);
  // Breaks off the transfers, and waits for `serve` to return.
  ~HttpDispatcher();

 private:
  struct Watched {
    Connection connection;
    Instant deadline;
    // The answer is out. Closing with input unread would reset the connection, and could lose it.
    bool draining = false;
  };

  static Watched Idle(Connection connection);
  static Watched Draining(Connection connection);

  void Watch();
  void Accept();
  void Place(Watched watched);
  void Refuse(Connection connection, std::string_view status, std::string_view reason);
  std::optional<Connection> NextRequest();
  void AddWorker();
  void Work();

  const FileDescriptor listener_;
  const TlsSource tls_;  // Empty for plain HTTP.
  const size_t max_workers_;
  const Serve serve_;
  Event stop_;
  Event returning_;

  // The watching thread's own.
  std::vector<Watched> watched_;
  size_t dispatched_ = 0;
  Instant accept_from_;

  std::mutex mutex_;  // Guards the two queues.
  std::condition_variable work_;
  std::deque<Connection> ready_;
  std::vector<Watched> returned_;

  std::vector<std::jthread> workers_;  // The watching thread adds to them, so it ends first.
  std::jthread watcher_;
};

}  // namespace gapless
