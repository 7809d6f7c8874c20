#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/access/http_gate.h"
#include "common/admin/admin.h"
#include "common/base/periodic.h"
#include "common/http/server/server.h"
#include "common/metrics/metrics_page.h"
#include "common/query/read_memory.h"
#include "common/query_api/api.h"
#include "common/query_api/query_runner.h"
#include "common/transport/grpc_server.h"

namespace gapless::server {

class Reloader;

// What a child and a parent have in common: the store, replication, reads, the Admin service, and
// the HTTP and gRPC listeners. The owner takes these steps in order:
//
//   1. It adds its own HTTP routes.
//   2. It calls Open, and then builds its components that need the store or the replicator.
//   3. It calls Serve, after which requests can reach those components.
//   4. It calls Stop before it destroys them.
class Service {
 public:
  // What the owner serves beside its HTTP routes.
  struct Additions {
    std::function<void(const runtime::ServiceStatus&, metrics::MetricsPage&)> add_metrics;
    transport::WriteApi ingest;  // The Ingest service is served only if this is set.
    std::vector<transport::RawApi> raw_apis;
    admin::RoleAdmin role_admin;
  };

  // `access` must outlive the service.
  Service(runtime::ServiceOptions options, access::Access& access);
  ~Service() { Stop(); }

  // Adds a route for callers that have `right`. The route answers 503 before Serve and after Stop.
  // `handler` is an HttpHandler, or a ScopedHandler if it can confine its answer to one child.
  template <typename Handler>
  void Get(const std::string& path, access::Right right, Handler handler, int max_concurrent) {
    http_.Get(path, OnceReady(gate_.Guard("GET " + path, right, std::move(handler))),
              max_concurrent);
  }
  template <typename Handler>
  void Post(const std::string& path, access::Right right, Handler handler, int max_concurrent) {
    http_.Post(path, OnceReady(gate_.Guard("POST " + path, right, std::move(handler))),
               max_concurrent);
  }
  // Adds a route that needs no credential and answers even before Serve. Its handler must be quick,
  // and must reveal no data.
  void GetOpen(const std::string& path, http::HttpHandler handler) {
    http_.Get(path, gate_.Open("GET " + path, std::move(handler)));
  }

  // Adds POST /-/reload, and the metrics of reloads. `reloader` must outlive the service.
  void ServeReloads(Reloader& reloader);

  // Opens the store and starts the replicator. Opening a large store takes long, so the HTTP
  // listener starts first and answers the health probes meanwhile.
  absl::Status Open();
  // Starts the gRPC listener, and makes the service ready.
  absl::Status Serve(Additions additions);
  // From now on /readyz fails, while all else is served.
  void TurnUnready() { is_draining_ = true; }
  // Ends every request and stream, and waits for the handlers. The store stays open until the
  // destructor, so that the owner's components can still write what they have queued.
  void Stop();

  // After Open, the retention and the disk cap are those in use, which the store may remember from
  // an earlier run.
  const runtime::ServiceOptions& options() const { return options_; }
  // After Open.
  runtime::StoreRunner& runner() { return *runner_; }
  runtime::Replicator& replicator() { return *replicator_; }
  query_api::QueryRunner& queries() { return *queries_; }
  // Between Serve and Stop.
  admin::Admin& admin() { return *admin_; }
  std::string Metrics();  // The body of /metrics.

 private:
  http::HttpHandler OnceReady(http::HttpHandler handler);
  void AddRoutes();

  runtime::ServiceOptions options_;
  access::Access& access_;
  const access::HttpGate gate_;
  std::optional<Periodic> access_watch_;
  const Reloader* reloader_ = nullptr;
  std::atomic<bool> is_ready_ = false;
  std::atomic<bool> is_draining_ = false;
  bool is_stopped_ = false;
  query::ReadMemory read_memory_;
  query_api::Api query_api_;
  http::HttpServer http_;
  HostPort http_address_;  // With the port that was bound.
  std::unique_ptr<tables::Disk> disk_;
  std::unique_ptr<runtime::StoreRunner> runner_;
  std::unique_ptr<runtime::DigestExchange> digests_;
  std::unique_ptr<runtime::Replicator> replicator_;
  std::unique_ptr<runtime::Auditor> auditor_;
  std::unique_ptr<query_api::QueryRunner> queries_;
  std::function<void(const runtime::ServiceStatus&, metrics::MetricsPage&)> add_metrics_;
  std::unique_ptr<admin::Admin> admin_;
  std::unique_ptr<transport::GrpcServer> grpc_;
};

}  // namespace gapless::server
