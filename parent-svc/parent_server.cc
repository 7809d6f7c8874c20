#include "parent-svc/parent_server.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/server/file_checks.h"
#include "parent-svc/bundle_route.h"
#include "parent-svc/discovery/children_file.h"
#include "parent-svc/status_page/routes.h"

namespace gapless::parent {

ParentServer::ParentServer(const ParentOptions& options, access::Access& access)
    : options_(options),
      access_(access),
      service_(options.service, access),
      children_(options.discovery, DiallerOf(transport::Call::kReplicate)),
      siblings_(options.siblings, DiallerOf(transport::Call::kMend)) {}

ParentServer::~ParentServer() {
  if (forwarding_) forwarding_->Leave();
  service_.Stop();
}

void ParentServer::Load(const ParentOptions& options, server::Loading& loading) {
  constexpr size_t kMaxReceivers = 16;
  if (options.forwards.size() > kMaxReceivers) {
    loading.Note(absl::InvalidArgumentError(
        absl::StrCat("--forward: the limit is ", kMaxReceivers, " receivers")));
  }
  if (!loading.is_check()) return;
  if (const std::string& file = options.discovery.file; !file.empty()) {
    if (const std::string fault = discovery::ReadChildrenFile(file).fault; !fault.empty()) {
      loading.Note(absl::InvalidArgumentError("--children-file " + Quoted(file) + ": " + fault));
    }
  }
  for (const forward::ReceiverOptions& receiver : options.forwards) {
    server::CheckEndpointFiles("--forward " + receiver.endpoint.Redacted(), receiver.endpoint,
                               loading);
  }
}

discovery::Discovery::SetTargets ParentServer::DiallerOf(transport::Call call) {
  return [this, call](const discovery::NamedAddresses& targets) {
    service_.replicator().SetTargets(call, targets);
  };
}

absl::Status ParentServer::Start() {
  status_page::AddStatusPage(service_, [this]() -> status_page::LedgerSurvey& { return *survey_; });
  AddBundleRoute(service_);
  GAPLESS_RETURN_IF_ERROR(service_.Open());
  GAPLESS_ASSIGN_OR_RETURN(sites_, sites::Sites::Open(service_, access_));
  GAPLESS_ASSIGN_OR_RETURN(forwarding_, forward::Forwarding::Open(service_, options_.forwards));
  survey_.emplace(service_.runner().store());
  GAPLESS_RETURN_IF_ERROR(
      service_.Serve({.add_metrics = std::bind_front(&ParentServer::AddMetrics, this),
                      .role_admin = {.add_status = std::bind_front(&ParentServer::AddStatus, this),
                                     .forwarding = forwarding_.get(),
                                     .sites = sites_.get()}}));
  if (options_.service.read_only) return absl::OkStatus();
  // Work begins last, so that a start that fails has neither dialled nor forwarded.
  siblings_.Start();
  children_.Start();
  forwarding_->Start();
  return absl::OkStatus();
}

std::vector<discovery::DiscoveryStatus> ParentServer::DiscoverySources() const {
  std::vector<discovery::DiscoveryStatus> sources = children_.Status();
  for (discovery::DiscoveryStatus& source : siblings_.Status()) {
    source.source.insert(0, "siblings-");
    sources.push_back(std::move(source));
  }
  return sources;
}

// A peer that has never answered has no name yet, so these metrics alone count it.
void ParentServer::AddTargetMetrics(const runtime::ServiceStatus& status,
                                    metrics::MetricsPage& page) {
  std::set<std::string_view> retired;
  for (const replication::ChannelStatus& child : status.children) {
    if (child.retired && child.counters.peer == child.child) retired.insert(child.counters.address);
  }
  const std::vector<transport::TargetStatus> targets =
      service_.replicator().switchboard().Targets();
  for (const bool connected : {true, false}) {
    const auto count = [&](bool is_sibling) {
      return std::ranges::count_if(targets, [&](const transport::TargetStatus& target) {
        return target.is_sibling == is_sibling && target.connected == connected &&
               (connected || !retired.contains(target.address.ToString()));
      });
    };
    const char* const state = connected ? "connected" : "unreachable";
    page.Add("gapless_targets", "Addresses that this parent dials for children.",
             {{"state", state}}, count(false));
    if (!options_.service.replication.has_siblings) continue;
    page.Add("gapless_siblings", "Addresses of siblings, without this parent's own.",
             {{"state", state}}, count(true));
  }
}

void ParentServer::AddMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page) {
  AddTargetMetrics(status, page);
  for (const auto& [source, addresses, fault] : DiscoverySources()) {
    page.Add("gapless_discovery_addresses", "Addresses in a source's last answer.",
             {{"source", source}}, addresses);
    page.Add("gapless_discovery_up", "0 while a lookup, a read or a watch fails, or a line is bad.",
             {{"source", source}}, fault.empty());
  }
  sites_->AddMetrics(page);
  forwarding_->AddMetrics(status, page);
}

void ParentServer::AddStatus(const runtime::ServiceStatus& status,
                             v1::GetStatusResponse& response) const {
  response.set_shard(options_.service.replication.shard.ToString());
  response.set_copies(options_.service.replication.shard.copies);
  for (const auto& [source, addresses, fault] : DiscoverySources()) {
    v1::DiscoverySource& entry = *response.add_discovery();
    entry.set_source(source);
    entry.set_addresses(addresses);
    entry.set_fault(fault);
  }
  sites_->AddStatus(response);
  forwarding_->AddStatus(status, response);
}

}  // namespace gapless::parent
