#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/base/host_port.h"
#include "common/http/http.h"
#include "common/http/tls_context.h"

namespace gapless::http {

class Connection;
class HttpDispatcher;

// Add the routes and Bind(), in any order, and then Start(). Handlers run on the server's threads.
class HttpServer {
 public:
  // The workers that routes without a limit share.
  static constexpr int kSharedWorkers = 4;

  HttpServer();
  ~HttpServer();

  // Paths match exactly, except that NAME stands for any text. A route that reads a body, streams
  // or may be slow could starve the others, so it needs `max_concurrent`. The route gets that many
  // workers, and answers 503 past them.
  void Get(std::string path, HttpHandler handler, std::optional<int> max_concurrent = {});
  void Post(std::string path, HttpHandler handler, int max_concurrent);

  // Returns the address with the port that was bound.
  absl::StatusOr<HostPort> Bind(HostPort address);
  // With `tls` the server speaks only HTTPS.
  void Start(TlsSource tls = nullptr);

  // Makes the handlers' reads and writes fail, and waits for the handlers to return.
  void Stop();

 private:
  struct Route {
    HttpHandler handler;
    std::optional<int> max_concurrent;
    std::atomic<int> running = 0;
  };

  void Add(std::string method, std::string path, HttpHandler handler,
           std::optional<int> max_concurrent);
  HttpResponse NoRoute(const std::string& method, const std::string& path) const;
  bool Serve(Connection& connection);

  std::map<std::pair<std::string, std::string>, Route> routes_;  // By method and path.
  FileDescriptor listener_;
  std::unique_ptr<HttpDispatcher> dispatcher_;
};

}  // namespace gapless::http
