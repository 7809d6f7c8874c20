#include "parent-svc/parent_server.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "parent-svc/bundle_route.h"
#include "parent-svc/status_page/routes.h"

namespace gapless::parent {

ParentServer::ParentServer(const ParentOptions& options, access::Access& access)
    : options_(options),
      service_(options.service, access),
      discovery_(options.discovery, [this](const std::vector<HostPort>& targets) {
        service_.replicator().switchboard().SetTargets(targets);
      }) {}

absl::Status ParentServer::Start() {
  status_page::AddStatusPage(service_, [this]() -> status_page::LedgerSurvey& { return *survey_; });
  AddBundleRoute(service_);
  GAPLESS_RETURN_IF_ERROR(service_.Open());
  GAPLESS_ASSIGN_OR_RETURN(forwarding_, forward::Forwarding::Open(service_, options_.forwards));
  survey_.emplace(service_.runner().store());
  GAPLESS_RETURN_IF_ERROR(service_.Serve(
      {.add_metrics = std::bind_front(&ParentServer::AddMetrics, this),
       .takes_attach = true,
       .parent_admin = {.add_status = std::bind_front(&ParentServer::AddStatus, this),
                        .forwarding = forwarding_.get()}}));
  if (options_.service.read_only) return absl::OkStatus();
  // Work begins last, so that a start that fails has neither dialled nor forwarded.
  discovery_.Start();
  forwarding_->Start();
  return absl::OkStatus();
}

void ParentServer::AddMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page) {
  // A child that has never answered has no name yet, so gapless_targets alone counts it.
  const std::vector<transport::TargetStatus> targets =
      service_.replicator().switchboard().Targets();
  const auto connected = std::ranges::count(targets, true, &transport::TargetStatus::connected);
  for (const auto& [state, count] :
       {std::pair("connected", connected), {"unreachable", std::ssize(targets) - connected}}) {
    page.Add("gapless_targets", "Addresses that this parent dials.", {{"state", state}}, count);
  }
  for (const auto& [source, addresses, fault] : discovery_.Status()) {
    page.Add("gapless_discovery_addresses", "Addresses in a DNS name's or a file's last answer.",
             {{"source", source}}, addresses);
    page.Add("gapless_discovery_up", "0 while a lookup or a read fails, or a line is bad.",
             {{"source", source}}, fault.empty());
  }
  forwarding_->AddMetrics(status, page);
}

void ParentServer::AddStatus(const runtime::ServiceStatus& status,
                             v1::GetStatusResponse& response) const {
  response.set_shard(options_.service.replication.shard.ToString());
  response.set_copies(options_.service.replication.shard.copies);
  for (const auto& [source, addresses, fault] : discovery_.Status()) {
    v1::DiscoverySource& entry = *response.add_discovery();
    entry.set_source(source);
    entry.set_addresses(addresses);
    entry.set_fault(fault);
  }
  forwarding_->AddStatus(status, response);
}

}  // namespace gapless::parent
