#include "common/server/service.h"

#include <algorithm>
#include <thread>

#include "common/admin/access_report.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/metrics/metrics.h"
#include "common/process/memory.h"
#include "common/rocks/rocks_disk.h"
#include "common/runtime/thread_pool.h"
#include "common/server/coverage_route.h"
#include "common/server/read_routes.h"
#include "common/server/reloader.h"

namespace gapless::server {
namespace {

// Requests at once, including those that wait for memory.
constexpr int kMaxExports = 32;
constexpr int kMaxCoverageReports = 8;
constexpr int kMaxRemoteReads = 128;
constexpr int kMaxReloads = 4;

void AddReadMetrics(const query::ReadMemory::Usage& usage, metrics::MetricsPage& page) {
  page.Add("gapless_read_memory_bytes", "The memory that the reads under way hold.", {},
           usage.bytes);
  page.Add("gapless_read_memory_limit_bytes", "The memory that all reads share.", {},
           usage.limit_bytes);
  page.Add("gapless_reads_waiting", "Reads that wait for memory.", {}, usage.waiting);
}

void AddQueryMetrics(const query_api::QueryRunner::Stats& stats, metrics::MetricsPage& page) {
  for (const auto& [outcome, count] : stats.ended) {
    page.Add("gapless_queries_total", "Queries and lookups that have ended, by their outcome.",
             {{"outcome", std::string(outcome)}}, count);
  }
  page.Add("gapless_queries_running", "Queries and lookups that are being evaluated.", {},
           stats.running);
  page.Add("gapless_queries_waiting", "Queries and lookups that wait for their turn.", {},
           stats.waiting);
  page.Add("gapless_query_seconds_total", "The time that they took, with their waits.", {},
           stats.seconds);
}

absl::Status AboutFlag(std::string_view flag, const absl::Status& status) {
  return {status.code(), absl::StrCat(ToAbsl(flag), ": ", status.message())};
}

}  // namespace

Service::Service(runtime::ServiceOptions options, access::Access& access)
    : options_(std::move(options)),
      access_(access),
      gate_(access_, options_.http_listen),
      read_memory_(
          query::ReadMemory::Limits::For(options_.max_read_samples, process::MemoryLimit())) {
  if (access_.has_files())
    access_watch_.emplace(access::Access::kReloadInterval, [this] { access_.Reload(); });
}

http::HttpHandler Service::OnceReady(http::HttpHandler handler) {
  return [this, handler = std::move(handler)](
             http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
    if (!is_ready_) return absl::UnavailableError("the service is starting or stopping");
    return handler(request);
  };
}

void Service::AddRoutes() {
  const auto ok = [](http::HttpRequest& /*request*/) { return http::HttpResponse{.body = "ok\n"}; };
  http_.Get("/healthz", ok);
  http_.Get("/health", ok);  // vmctl asks for this before it imports.
  // A store that cannot write stays ready, so that its parents can still reach it and drain it.
  http_.Get("/readyz",
            OnceReady([this, ok](http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
              if (is_draining_) return absl::UnavailableError("the service is stopping");
              return ok(request);
            }));
  http_.Get("/metrics",
            OnceReady(gate_.Open("GET /metrics", [this](http::HttpRequest& /*request*/) {
              return http::HttpResponse{.content_type = kPrometheusText, .body = Metrics()};
            })));
  Get(
      "/api/v1/export", access::Right::kRead,
      [this](http::HttpRequest& request, const std::string& only_child) {
        return ServeExport(runner_->store(), read_memory_, request, only_child);
      },
      kMaxExports);
  Get(
      "/api/v1/coverage", access::Right::kRead,
      [this](http::HttpRequest& request, const std::string& only_child) {
        return ServeCoverage(runner_->store(), replicator_->Status(), read_memory_, request,
                             only_child);
      },
      kMaxCoverageReports);
  Post(
      "/api/v1/read", access::Right::kRead,
      [this](http::HttpRequest& request, const std::string& only_child) {
        return ServeRemoteRead(runner_->store(), read_memory_, request, options_.max_read_samples,
                               only_child);
      },
      kMaxRemoteReads);
  for (const query_api::Api::Route& route : query_api::Api::routes()) {
    const auto serve = [this, &route](http::HttpRequest& request, const std::string& only_child) {
      return query_api_.Serve(route, *queries_, request, only_child);
    };
    Get(route.path, access::Right::kRead, serve, query_api::Api::kMaxRequests);
    Post(route.path, access::Right::kRead, serve, query_api::Api::kMaxRequests);
  }
}

void Service::ServeReloads(Reloader& reloader) {
  reloader_ = &reloader;
  Post(
      "/-/reload", access::Right::kAdmin,
      [&reloader](http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
        // Reading the body refuses an unknown parameter, which must come before any change.
        GAPLESS_RETURN_IF_ERROR(
            request.ReadBody(kKiB, [](std::string_view /*piece*/) { return absl::OkStatus(); }));
        const Reloader::Result result = reloader.Reload("POST /-/reload");
        return http::HttpResponse{.code = result.faults.empty() ? 200 : 500,
                                  .body = result.ToText()};
      },
      kMaxReloads);
}

std::string Service::Metrics() {
  metrics::MetricsPage page;
  const auto status = replicator_->Status();
  metrics::AddReplicationMetrics(*status, options_.kind == runtime::ServiceKind::kParent, page);
  metrics::AddStoreMetrics(runner_->store().stats(), runner_->housekeeper().stats(), page);
  metrics::AddScrubMetrics(auditor_->scrub_stats(), WallNow(), page);
  metrics::AddProcessMetrics(NameOf(options_.kind), page);
  AddReadMetrics(read_memory_.usage(), page);
  AddQueryMetrics(queries_->stats(), page);
  admin::AddAccessMetrics(access_, page);
  if (reloader_ != nullptr) reloader_->AddMetrics(page);
  add_metrics_(*status, page);
  return page.ToText();
}

absl::Status Service::Open() {
  const bool is_parent = options_.kind == runtime::ServiceKind::kParent;
  // The store may remember a disk cap, so StoreRunner::Open fits these options to the cap later.
  rocks::RocksOptions rocks = rocks::RocksOptionsFor(/*max_disk_bytes=*/0, is_parent);
  rocks.is_read_only = options_.read_only;
  GAPLESS_ASSIGN_OR_RETURN(disk_, rocks::RocksDisk::Lock(options_.data_directory, rocks));
  const absl::StatusOr<HostPort> http_address = http_.Bind(options_.http_listen);
  if (!http_address.ok()) return AboutFlag("--http-listen", http_address.status());
  http_address_ = *http_address;
  AddRoutes();
  const http::TlsSource tls = [this] { return access_.policy()->http_context; };
  http_.Start(tls() ? tls : nullptr);

  GAPLESS_ASSIGN_OR_RETURN(runner_, runtime::StoreRunner::Open(*disk_, options_));
  const maintenance::Limits limits = runner_->housekeeper().limits().wanted;
  options_.retention = limits.retention.policies().front();
  options_.max_disk_bytes = limits.max_disk_bytes;
  digests_ = std::make_unique<runtime::DigestExchange>(runner_->store());
  replicator_ = std::make_unique<runtime::Replicator>(
      *runner_, options_, [this](replication::StreamId stream, replication::Message message) {
        digests_->Handle(stream, std::move(message));
      });
  digests_->Start(*replicator_);
  replicator_->switchboard().DialWith(access_);
  auditor_ = std::make_unique<runtime::Auditor>(*runner_, *digests_, options_);
  const unsigned cores = std::max(std::thread::hardware_concurrency(), 1U);
  queries_ = std::make_unique<query_api::QueryRunner>(
      query_api::Fleet{runner_->store(), replicator_->board(), options_.replication.shard},
      read_memory_,
      query_api::QueryRunner::Options{.max_running = options_.max_queries,
                                      .max_samples = options_.max_read_samples,
                                      .timeout = options_.query_timeout,
                                      .parallel_for = runtime::NewThreadPool(cores - 1),
                                      .node_status = [this] { return replicator_->Status(); }});
  return absl::OkStatus();
}

absl::Status Service::Serve(Additions additions) {
  add_metrics_ = std::move(additions.add_metrics);
  admin_ = std::make_unique<admin::Admin>(options_, *runner_, *replicator_, *digests_, *auditor_,
                                          std::move(additions.role_admin), access_, read_memory_);
  auto grpc = transport::GrpcServer::Start(
      options_.grpc_listen, {.switchboard = replicator_->switchboard(),
                             .access = access_,
                             .admin = *admin_,
                             .write = std::move(additions.ingest),
                             .raw = std::move(additions.raw_apis),
                             .is_parent = options_.kind == runtime::ServiceKind::kParent});
  if (!grpc.ok()) return AboutFlag("--grpc-listen", grpc.status());
  grpc_ = *std::move(grpc);
  is_ready_ = true;
  LogInfo("listening", {{"name", options_.name},
                        {"grpc", grpc_->address().ToString()},
                        {"http", http_address_.ToString()},
                        {"version", Version()}});
  if (options_.access.insecure) LogWarn("--insecure lets data and tokens travel unprotected");
  if (options_.read_only) {
    LogInfo("--read-only: nothing is collected, fetched, forwarded or removed");
  }
  return absl::OkStatus();
}

void Service::Stop() {
  if (std::exchange(is_stopped_, true)) return;
  is_ready_ = false;
  read_memory_.Close();  // Wakes the reads that wait for memory, which http_.Stop waits for.
  if (queries_) queries_->Stop();
  http_.Stop();
  if (auditor_) auditor_->Stop();
  if (digests_) digests_->Stop();
  // The streams say goodbye first, since the end of the gRPC server would cancel them.
  if (replicator_) replicator_->Stop();
  grpc_.reset();
  admin_.reset();
}

}  // namespace gapless::server
