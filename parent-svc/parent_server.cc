#include "parent-svc/parent_server.h"

#include <algorithm>
#include <memory>

#include "common/base/status.h"
#include "parent-svc/forward/forwarding.h"
#include "parent-svc/status_page/routes.h"

namespace gapless {
namespace {

class Parent final : public Extension {
 public:
  Parent(Service& service, const ParentOptions& options,
         std::unique_ptr<forward::Forwarding> forwarding)
      : service_(service),
        options_(options),
        forwarding_(std::move(forwarding)),
        discovery_(options.discovery, [&service](const std::vector<HostPort>& targets) {
          service.replicator().switchboard().SetTargets(targets);
        }) {}

  LedgerSurvey& survey() { return survey_; }

  void Start() override {
    discovery_.Start();
    forwarding_->Start();
  }

  void AddMetrics(const ServiceStatus& status, MetricsPage& page) const override {
    // A child that has never answered has no name yet, so it shows only here.
    const std::vector<TargetStatus> targets = service_.replicator().switchboard().Targets();
    const auto connected = std::ranges::count(targets, true, &TargetStatus::connected);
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

  void AddStatus(const ServiceStatus& status, v1::GetStatusResponse& response) const override {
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

  absl::StatusOr<ForwardApi*> forward_api() const override { return forwarding_.get(); }

 private:
  Service& service_;
  const ParentOptions& options_;
  const std::unique_ptr<forward::Forwarding> forwarding_;
  Discovery discovery_;
  LedgerSurvey survey_{service_.runner().store()};
};

}  // namespace

absl::Status StartParent(Service& service, const ParentOptions& options) {
  AddStatusPage(service, [&service]() -> LedgerSurvey& {
    return dynamic_cast<Parent&>(service.extension()).survey();
  });
  return service.Start([&]() -> absl::StatusOr<std::unique_ptr<Extension>> {
    GAPLESS_ASSIGN_OR_RETURN(auto forwarding, forward::Forwarding::Open(service, options.forwards));
    return std::make_unique<Parent>(service, options, std::move(forwarding));
  });
}

}  // namespace gapless
