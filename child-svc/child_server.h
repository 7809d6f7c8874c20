#pragma once

#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

#include "absl/status/statusor.h"
#include "child-svc/clock/dating_sink.h"
#include "child-svc/collection/collection.h"
#include "child-svc/health/health_collector.h"
#include "child-svc/host/local_exporters.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/omissions.h"
#include "child-svc/netdata/listener.h"
#include "child-svc/options.h"
#include "child-svc/otlp/receiver.h"
#include "child-svc/remote_write/receiver.h"
#include "child-svc/store_sink.h"
#include "common/server/server.h"
#include "common/server/service.h"

namespace gapless::child {

// A child: a Service, and the inputs that fill its store. Those are scrapes, host metrics, remote
// write, OTLP, import and Ingest.Write.
class ChildServer final : public server::Server {
 public:
  // Both arguments must outlive the server.
  ChildServer(const ChildOptions& options, access::Access& access);
  ~ChildServer() override {
    health_.reset();
    service_.Stop();
  }

  // Reads the files that `options` names, for the start, --check and each reload.
  static void Load(const ChildOptions& options, server::Loading& loading);

  absl::Status Start() override;
  void Drain(const server::Pause& pause) override;
  server::Service& service() { return service_; }

 private:
  const std::string& name() const { return options_.service.name; }

  void SetPlan(const ScrapePlan& plan);
  void StopCollecting();
  void AddRoutes();
  absl::Status OpenInputs(std::optional<Time> newest_stored);
  absl::Status OpenDating(std::optional<Time> newest_stored);
  absl::Status Write(const v1::WriteRequest& request, v1::WriteResponse& response);
  void AddMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page) const;

  const ChildOptions& options_;
  access::Access& access_;
  server::Service service_;
  Labels labels_;
  CurrentFilter filter_{options_.filter};
  ScrapePlan first_plan_;  // Until Start.
  Omissions omissions_;
  LocalExporters exporters_;

  // These need the store, so Start makes them.
  std::optional<StoreSink> sink_;
  std::optional<Intake> intake_;
  std::optional<RemoteWriteReceiver> remote_write_;
  std::optional<otlp::Receiver> otlp_;
  // These are absent under --read-only.
  std::unique_ptr<DatingSink> dating_;
  std::optional<Intake> own_intake_;
  // Drain takes the next two away while requests go on, so those read them under this lock.
  mutable std::shared_mutex collectors_mutex_;
  std::unique_ptr<Collection> collection_;
  std::unique_ptr<netdata::Listener> netdata_;  // Also absent without --netdata-listen.
  std::optional<HealthCollector> health_;
};

}  // namespace gapless::child
