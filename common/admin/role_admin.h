#pragma once

#include <filesystem>
#include <functional>

#include "absl/status/statusor.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::runtime {
struct ServiceStatus;
}

namespace gapless::admin {

// The admin calls that are about a parent's --forward receivers.
class ForwardApi {
 public:
  virtual ~ForwardApi() = default;

  virtual absl::Status ListGaps(const v1::ListForwardGapsRequest&,
                                v1::ListForwardGapsResponse&) = 0;
  virtual absl::Status Resend(const v1::ResendRequest&, v1::ResendResponse&) = 0;
  virtual absl::Status Skip(const v1::SkipRequest&, v1::SkipResponse&) = 0;
};

// The admin calls that are about a parent's enrolled sites.
class SitesApi {
 public:
  virtual ~SitesApi() = default;

  virtual absl::Status Enroll(const v1::EnrollRequest&, v1::EnrollResponse&) = 0;
  virtual absl::Status Revoke(const v1::RevokeRequest&, v1::RevokeResponse&) = 0;
  virtual absl::Status List(const v1::ListSitesRequest&, v1::ListSitesResponse&) = 0;
  virtual absl::Status AddToBackup(const std::filesystem::path& directory) = 0;
};

// What a child or a parent adds to the Admin service. A child has only `add_status`.
struct RoleAdmin {
  absl::StatusOr<ForwardApi*> forward_api() const {
    if (forwarding != nullptr) return forwarding;
    return absl::FailedPreconditionError("a child forwards nothing: make this call on a parent");
  }
  absl::StatusOr<SitesApi*> sites_api() const {
    if (sites != nullptr) return sites;
    return absl::FailedPreconditionError("a child has no sites: make this call on a parent");
  }

  std::function<void(const runtime::ServiceStatus&, v1::GetStatusResponse&)> add_status;
  ForwardApi* forwarding = nullptr;
  SitesApi* sites = nullptr;
};

}  // namespace gapless::admin
