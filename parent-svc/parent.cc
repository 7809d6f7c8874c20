#include "parent-svc/parent.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "common/model/status.h"
#include "common/store/readers.h"
#include "parent-svc/forwarder.h"
#include "parent-svc/status_page/routes.h"

namespace gapless {
namespace {

constexpr size_t kMaxForwarders = 16;

class Parent final : public Extension {
 public:
  Parent(Service& service, const ParentOptions& options)
      : service_(service),
        options_(options),
        discovery_(options.discovery, [&service](const std::vector<HostPort>& targets) {
          service.replicator().switchboard().SetTargets(targets);
        }) {}

  LedgerSurvey& survey() { return survey_; }

  absl::Status OpenForwarders() {
    if (options_.forwards.size() > kMaxForwarders) {
      return absl::InvalidArgumentError(
          absl::StrCat("--forward: the limit is ", kMaxForwarders, " receivers"));
    }
    std::map<std::string, size_t> ranks;
    for (const HttpEndpoint& endpoint : options_.forwards) {
      GAPLESS_ASSIGN_OR_RETURN(auto forwarder,
                               Forwarder::Open(service_.options(), service_.replicator(), endpoint,
                                               ranks[endpoint.Redacted()]++));
      forwarders_.push_back(std::move(forwarder));
    }
    return ReleaseOldForwarders();
  }

  void Start() override {
    discovery_.Start();
    for (const auto& forwarder : forwarders_) forwarder->Start();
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
    for (const auto& forwarder : forwarders_) forwarder->AddMetrics(status, page);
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
    for (const auto& forwarder : forwarders_) forwarder->Describe(status, *response.add_forwards());
  }

 private:
  // Retention would otherwise wait for ever for a receiver that is no longer configured. Its
  // progress stays on the disk, in case it comes back.
  absl::Status ReleaseOldForwarders() {
    std::set<std::string_view> current;
    for (const auto& forwarder : forwarders_) current.insert(forwarder->reader_name());
    GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, service_.storage().store().Begin());
    if (!transaction.writable().ok()) return absl::OkStatus();
    ForgetReaders(transaction, [&](std::string_view reader) {
      return reader.starts_with(kForwardPrefix) && !current.contains(reader);
    });
    return transaction.Commit();
  }

  Service& service_;
  const ParentOptions& options_;
  Discovery discovery_;
  std::vector<std::unique_ptr<Forwarder>> forwarders_;
  LedgerSurvey survey_{service_.storage().store()};
};

}  // namespace

absl::Status StartParent(Service& service, const ParentOptions& options) {
  AddStatusPage(service, [&service]() -> LedgerSurvey& {
    return dynamic_cast<Parent&>(service.extension()).survey();
  });
  return service.Start([&]() -> absl::StatusOr<std::unique_ptr<Extension>> {
    auto parent = std::make_unique<Parent>(service, options);
    if (!options.service.read_only) GAPLESS_RETURN_IF_ERROR(parent->OpenForwarders());
    return parent;
  });
}

}  // namespace gapless
