#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/admin/role_admin.h"
#include "common/base/mutex.h"
#include "common/base/periodic.h"
#include "common/server/service.h"

namespace gapless::sites {

class Exchange;
class Registry;

// A parent's enrolled sites: it lets their keys in, shares them with its siblings, and answers the
// admin calls about them.
class Sites final : public admin::SitesApi {
 public:
  // After the service's Open. Both must outlive the result.
  static absl::StatusOr<std::unique_ptr<Sites>> Open(server::Service& service,
                                                     access::Access& access);
  ~Sites() override;

  absl::Status Enroll(const v1::EnrollRequest& request, v1::EnrollResponse& response) override;
  absl::Status Revoke(const v1::RevokeRequest& request, v1::RevokeResponse& response) override;
  absl::Status List(const v1::ListSitesRequest& request, v1::ListSitesResponse& response) override;
  absl::Status AddToBackup(const std::filesystem::path& directory) override;

  void AddStatus(v1::GetStatusResponse& response) const;
  void AddMetrics(metrics::MetricsPage& page) const;

 private:
  Sites(server::Service& service, std::shared_ptr<Registry> registry);

  absl::Status CheckMayEdit(const std::string& child) const;
  void PostWaiting();
  void Round();
  std::vector<std::string> SiblingsThatLack(uint64_t change);

  server::Service& service_;
  const std::shared_ptr<Registry> registry_;
  Mutex mutex_;
  const std::unique_ptr<Exchange> exchange_ ABSL_PT_GUARDED_BY(mutex_);
  uint64_t posted_change_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Periodic> thread_;
};

}  // namespace gapless::sites
