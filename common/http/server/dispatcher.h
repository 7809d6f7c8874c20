#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "common/base/file_descriptor.h"
#include "common/http/server/connection.h"
#include "common/http/tls_context.h"

namespace gapless::http {

// Accepts connections and hands them to workers. A handler blocks its worker, and workers are few,
// so a connection gets one only once a request's whole head has arrived. Until then one thread
// watches all connections: idle clients, slow ones and TLS handshakes hold no worker.
class HttpDispatcher {
 public:
  // At the limit, a new connection replaces the one that has been idle for longest.
  static constexpr size_t kMaxConnections = 256;

  // Answers one request, and says whether the connection can carry another.
  using Serve = std::function<bool(Connection&)>;

  // Without `tls` the connections are plain. Workers start as they are needed.
  HttpDispatcher(FileDescriptor listener, TlsSource tls, size_t max_workers, Serve serve);
  // Breaks off the transfers, and waits for `serve` to return.
  ~HttpDispatcher();

 private:
  class Impl;  // Keeps Asio, which is slow to compile, out of this header.

  std::unique_ptr<Impl> impl_;
};

}  // namespace gapless::http
