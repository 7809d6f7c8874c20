#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/access/http_gate.h"
#include "common/admin/admin.h"
#include "common/admin/parent_admin.h"
#include "common/base/periodic.h"
#include "common/http/server/server.h"
#include "common/query/read_memory.h"
#include "common/transport/grpc_server.h"

namespace gapless {

// The store, replication and both listeners, for as long as it lives.
class Service {
 public:
  using MakeExtension = std::function<absl::StatusOr<std::unique_ptr<Extension>>()>;

  Service(ServiceOptions options, std::unique_ptr<Access> access);
  ~Service();

  // Before Start. The route takes only callers with `right`, and answers 503 until the service is
  // ready. `handler` is an HttpHandler, or a ScopedHandler if it can keep to one child.
  template <typename Handler>
  void Get(const std::string& path, Right right, Handler handler, int max_concurrent) {
    http_.Get(path, OnceReady(gate_.Guard("GET " + path, right, std::move(handler))),
              max_concurrent);
  }
  template <typename Handler>
  void Post(const std::string& path, Right right, Handler handler, int max_concurrent) {
    http_.Post(path, OnceReady(gate_.Guard("POST " + path, right, std::move(handler))),
               max_concurrent);
  }
  // For what is quick and holds no data. It needs no credential, and answers from the start.
  void GetOpen(const std::string& path, HttpHandler handler) {
    http_.Get(path, gate_.Open("GET " + path, std::move(handler)));
  }

  // The probes answer while the store opens. `make_extension` is called once it is open.
  absl::Status Start(const MakeExtension& make_extension);

  const ServiceOptions& options() const { return options_; }
  StoreRunner& runner() { return *runner_; }
  Replicator& replicator() { return *replicator_; }
  Admin& admin() { return *admin_; }
  Extension& extension() { return *extension_; }

 private:
  HttpHandler OnceReady(HttpHandler handler);
  void AddRoutes();
  HttpResponse Metrics();

  ServiceOptions options_;  // Start puts the store's remembered limits in.
  const std::unique_ptr<Access> access_;
  const HttpGate gate_;
  std::optional<Periodic> reloader_;
  std::atomic<bool> is_ready_ = false;
  ReadMemory read_memory_;
  HttpServer http_;
  std::unique_ptr<Disk> disk_;
  std::unique_ptr<StoreRunner> runner_;
  std::unique_ptr<DigestExchange> digests_;
  std::unique_ptr<Replicator> replicator_;
  std::unique_ptr<Extension> extension_;
  std::unique_ptr<Admin> admin_;
  std::unique_ptr<GrpcServer> grpc_;
};

// The rest of main(), once the flags are known: it runs `start` and waits for a signal.
int RunService(const ServiceOptions& options, const std::function<absl::Status(Service&)>& start);

}  // namespace gapless
