#include "child-svc/child_server.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "child-svc/bundle_routes.h"
#include "child-svc/drain.h"
#include "child-svc/import/route.h"
#include "child-svc/input_metrics.h"
#include "child-svc/netdata/key_file.h"
#include "child-svc/scrape_loading.h"
#include "child-svc/scrape_status.h"
#include "child-svc/write_rpc.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/maintenance/expiry.h"
#include "common/replication/ephemeral.h"
#include "common/server/file_checks.h"
#include "common/store/priority.h"

namespace gapless::child {
namespace {

constexpr int kMaxImports = 16;
constexpr int kMaxRemoteWrites = 32;
// A clock may be wrong by a time zone, or go back to when it was last saved.
constexpr Millis kClockTolerance = std::chrono::days(1);

absl::StatusOr<Labels> ChildLabelsOf(const ChildOptions& options) {
  std::vector<Label> given;
  given.reserve(options.labels.size());
  for (const auto& [name, value] : options.labels) given.push_back({name, value});
  if (options.ephemeral && std::ranges::count(given, replication::kEphemeralLabel) == 0) {
    given.push_back(replication::kEphemeralLabel);
  }
  absl::StatusOr<Labels> labels = Labels::From(given);
  if (labels.ok()) return labels;
  return absl::InvalidArgumentError("--label: " + MessageOf(labels.status()));
}

// Enters the child in its own store, so that parents learn of it before it has a sample. Returns
// the time of the newest sample that earlier runs have stored, if any.
absl::StatusOr<std::optional<Time>> RegisterChild(store::Store& store, const std::string& name,
                                                  const Labels& labels) {
  std::optional<Time> newest_stored;
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  if (const store::ChildStore* child = transaction.Find(name)) {
    if (child->state().upstream) {
      return absl::FailedPreconditionError("this data directory has " + Quoted(name) +
                                           " as a copy or as forgotten: choose another --name");
    }
    if (!child->extent().empty()) newest_stored = child->extent().before;
  }
  if (!transaction.writable().ok()) return newest_stored;
  transaction.FindOrAdd(name).EditState().labels = labels;
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  return newest_stored;
}

runtime::ServiceOptions ServiceOptionsOf(const ChildOptions& options) {
  runtime::ServiceOptions service = options.service;
  for (const Selector& selector : options.priority)
    service.replication.link.priority.push_back(selector.matchers());
  return service;
}

}  // namespace

ChildServer::ChildServer(const ChildOptions& options, access::Access& access)
    : options_(options),
      access_(access),
      service_(ServiceOptionsOf(options), access),
      exporters_(name(), filter_) {}

void ChildServer::Load(const ChildOptions& options, server::Loading& loading) {
  loading.Note(ChildLabelsOf(options).status());
  if (options.netdata.listen) loading.Note(netdata::CheckKeyFile(options.netdata.key_file));
  loading.OnSuccess<ChildServer>({}, [](ChildServer& child) {
    const std::shared_lock lock(child.collectors_mutex_);
    if (child.netdata_) child.netdata_->ReloadKeys();
  });
  loading.OnSuccess<ChildServer>(
      {"external-label", "keep", "drop"},
      [filter = options.filter](ChildServer& child) { child.filter_.Replace(filter); });
  loading.OnSuccess<ChildServer>(
      {"scrape", "scrape-config"},
      [plan = LoadScrapePlan(options.targets, options.scrape_config, loading)](ChildServer& child) {
        child.SetPlan(plan);
      });
  if (!loading.is_check()) return;
  for (const ScrapeTarget& target : options.targets) {
    server::CheckEndpointFiles("--scrape " + target.endpoint.Redacted(), target.endpoint, loading);
  }
}

absl::Status ChildServer::Start() {
  GAPLESS_ASSIGN_OR_RETURN(labels_, ChildLabelsOf(options_));
  AddRoutes();
  GAPLESS_RETURN_IF_ERROR(service_.Open());
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<Time> newest_stored,
                           RegisterChild(service_.runner().store(), name(), labels_));
  if (store::Store& store = service_.runner().store(); store.stats().fault.ok()) {
    GAPLESS_RETURN_IF_ERROR(store::ChoosePriorityParts(store, name(), options_.priority));
  }
  GAPLESS_RETURN_IF_ERROR(OpenInputs(newest_stored));
  const auto add_status = [this](const runtime::ServiceStatus&, v1::GetStatusResponse& response) {
    const std::shared_lock lock(collectors_mutex_);
    if (collection_) PutScrapeStatus(*collection_, response);
  };
  GAPLESS_RETURN_IF_ERROR(
      service_.Serve({.add_metrics = std::bind_front(&ChildServer::AddMetrics, this),
                      .ingest = std::bind_front(&ChildServer::Write, this),
                      .raw_apis = {{otlp::kGrpcService, "Export", access::Right::kWrite,
                                    std::bind_front(&otlp::Receiver::Export, &*otlp_)}},
                      .role_admin = {add_status}}));
  if (options_.service.read_only) return absl::OkStatus();
  // Work begins last, so that a start that fails has neither dialled nor collected.
  std::map<HostPort, std::string> parents;
  for (const HostPort& address : options_.parents) parents.try_emplace(address);
  service_.replicator().SetTargets(transport::Call::kAttach, parents);
  if (options_.health_metrics.value_or(options_.host_metrics)) {
    health_.emplace(*own_intake_, collection_->AddCollector(std::string(kHealthJob), name(),
                                                            std::string(kHealthOrigin)));
  }
  collection_->Start(std::move(first_plan_));
  if (netdata_) netdata_->Start();
  if (health_) {
    health_->Start(std::max(kShortestHealthInterval, options_.interval),
                   [this] { return service_.Metrics(); });
  }
  return absl::OkStatus();
}

void ChildServer::Drain(const server::Pause& pause) {
  service_.TurnUnready();
  StopCollecting();
  sink_->Close();
  LogInfo("draining: nothing more is collected or taken",
          {{"timeout", FormatDuration(options_.drain_timeout)}});
  HandOver(service_.replicator(), replication::IsEphemeral(labels_), pause);
}

// Each of them writes what it has gathered as it ends.
void ChildServer::StopCollecting() {
  health_.reset();
  std::unique_ptr<Collection> collection;
  std::unique_ptr<netdata::Listener> netdata;
  const std::unique_lock lock(collectors_mutex_);  // Released before those are destroyed.
  collection.swap(collection_);
  netdata.swap(netdata_);
}

void ChildServer::SetPlan(const ScrapePlan& plan) {
  const std::shared_lock lock(collectors_mutex_);
  if (collection_) return collection_->SetPlan(plan);
  first_plan_ = plan;
}

void ChildServer::AddRoutes() {
  service_.Post(
      "/api/v1/import", access::Right::kWrite,
      [this](http::HttpRequest& request) { return ServeImport(*intake_, request); }, kMaxImports);
  service_.Post(
      "/api/v1/write", access::Right::kWrite,
      [this](http::HttpRequest& request) { return remote_write_->Receive(request); },
      kMaxRemoteWrites);
  service_.Post(
      "/v1/metrics", access::Right::kWrite,
      [this](http::HttpRequest& request) { return otlp_->Post(request); }, otlp::kMaxExports);
  AddBundleRoutes(service_);
}

absl::Status ChildServer::OpenInputs(std::optional<Time> newest_stored) {
  sink_.emplace(service_.runner(), service_.options(), options_.priority, options_.sync_interval);
  const auto observe = [this](const WriteBatch& batch) {
    if (options_.host_metrics) exporters_.Observe(batch);
  };
  intake_.emplace(Intake{name(), filter_, *sink_, omissions_, observe});
  remote_write_.emplace(*intake_);
  otlp_.emplace(*intake_);
  if (options_.service.read_only) return absl::OkStatus();

  if (options_.netdata.listen) {
    runtime::StoreRunner& runner = service_.runner();
    const Millis retention = runner.housekeeper().limits().wanted.retention.longest();
    GAPLESS_ASSIGN_OR_RETURN(
        netdata_,
        netdata::Listener::Open(options_.netdata, access_, runner.store(), *intake_, retention));
  }
  GAPLESS_RETURN_IF_ERROR(OpenDating(newest_stored));
  own_intake_.emplace(Intake{name(), filter_, *dating_, omissions_, observe});
  Collection::Options options{
      .data_directory = options_.service.data_directory,
      .ticks = {options_.interval, newest_stored},
      .sync_interval = options_.sync_interval,
      .has_targets = !first_plan_.targets.empty() || !first_plan_.config.jobs.empty()};
  if (options_.host_metrics) options.proc_directory = options_.proc_directory;
  GAPLESS_ASSIGN_OR_RETURN(
      collection_, Collection::Open(options, service_.runner().store(), *own_intake_, exporters_));
  return absl::OkStatus();
}

absl::Status ChildServer::OpenDating(std::optional<Time> newest_stored) {
  store::Store& store = service_.runner().store();
  Time last_run;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    GAPLESS_ASSIGN_OR_RETURN(last_run, maintenance::LatestTrustedTime(view));
  }
  last_run = std::min(last_run, newest_stored.value_or(Time()));
  // It may be the last run's clock that was wrong.
  const auto agrees_with_a_parent = [this] {
    const auto agrees = [](const replication::ChannelStatus& parent) {
      return parent.connected && parent.counters.clock_skew &&
             std::chrono::abs(*parent.counters.clock_skew) < kMaxTimeAhead;
    };
    return WallNow() >= BuildTime() - kClockTolerance &&
           std::ranges::any_of(service_.replicator().Status()->parents, agrees);
  };
  GAPLESS_ASSIGN_OR_RETURN(
      dating_,
      DatingSink::Open({name(), BootClock::OfThisMachine(),
                        std::max(BuildTime(), last_run) - kClockTolerance, agrees_with_a_parent},
                       store, *sink_));
  return absl::OkStatus();
}

absl::Status ChildServer::Write(const v1::WriteRequest& request, v1::WriteResponse& response) {
  FilteredSink sink(*intake_);
  return WriteCharts(sink, name(), WallNow(), request, response);
}

void ChildServer::AddMetrics(const runtime::ServiceStatus& status,
                             metrics::MetricsPage& page) const {
  page.Add("gapless_child_info", "This child's name, and whether it is ephemeral. Always 1.",
           {{"child", name()}, {"ephemeral", replication::IsEphemeral(labels_) ? "true" : "false"}},
           1);
  page.Add("gapless_link_metered", "Whether only --priority series cross the link.", {},
           status.link.is_metered);
  page.Add("gapless_link_budget_available_bytes", "What --link-budget allows to be spent at once.",
           {}, status.link.budget_bytes);
  sink_->AddMetrics(page);
  AddOmissionMetrics(omissions_, page);
  const std::shared_lock lock(collectors_mutex_);
  if (netdata_) netdata_->AddMetrics(page);
  if (!collection_) return;
  AddCollectionMetrics(*collection_, page);
  page.Add("gapless_clock_set", "0 while what is collected waits for the clock to be set.", {},
           dating_->is_clock_set());
}

}  // namespace gapless::child
