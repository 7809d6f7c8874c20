#pragma once

#include <atomic>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "common/http/http.h"

namespace gapless::query_api {

class QueryRunner;
struct Call;
struct Reply;

// Prometheus's HTTP API for queries. Safe from any thread.
class Api {
 public:
  // At once, on all routes together. It leaves connections for writes and health probes.
  static constexpr int kMaxRequests = 160;

  // Each takes GET and POST.
  struct Route {
    const char* path;
    absl::StatusOr<Reply> (*answer)(const Call&);
    // Prometheus's routes take forms and any parameter. Gapless's own refuse an unknown one.
    bool is_own = false;
  };
  static std::span<const Route> routes();

  // `only_child` is the child that the caller's credential is bound to, or empty. Errors are
  // answers too, in Prometheus's form.
  http::HttpResponse Serve(const Route& route, QueryRunner& runner, http::HttpRequest& request,
                           const std::string& only_child);

 private:
  std::atomic<int> requests_ = 0;
};

}  // namespace gapless::query_api
