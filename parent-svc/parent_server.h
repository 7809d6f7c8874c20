#pragma once

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "common/server/server.h"
#include "common/server/service.h"
#include "parent-svc/discovery/discovery.h"
#include "parent-svc/forward/forwarding.h"
#include "parent-svc/options.h"
#include "parent-svc/sites/sites.h"
#include "parent-svc/status_page/ledger_survey.h"

namespace gapless::parent {

// A parent: a Service, with the discovery of children and siblings, enrolled sites, forwarding and
// the status page.
class ParentServer final : public server::Server {
 public:
  // Both arguments must outlive the server.
  ParentServer(const ParentOptions& options, access::Access& access);
  ~ParentServer() override;

  // Reads the files that `options` names, for the start, --check and each reload.
  static void Load(const ParentOptions& options, server::Loading& loading);

  absl::Status Start() override;
  server::Service& service() { return service_; }

 private:
  discovery::Discovery::SetTargets DiallerOf(transport::Call call);
  std::vector<discovery::DiscoveryStatus> DiscoverySources() const;
  void AddTargetMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page);
  void AddMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page);
  void AddStatus(const runtime::ServiceStatus& status, v1::GetStatusResponse& response) const;

  const ParentOptions& options_;
  access::Access& access_;
  server::Service service_;
  // `sites_`, `forwarding_` and `survey_` need the store, so Start makes them.
  std::unique_ptr<sites::Sites> sites_;
  std::unique_ptr<forward::Forwarding> forwarding_;
  discovery::Discovery children_;
  discovery::Discovery siblings_;
  std::optional<status_page::LedgerSurvey> survey_;
};

}  // namespace gapless::parent
