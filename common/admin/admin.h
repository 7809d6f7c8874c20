#pragma once

#include <functional>
#include <string>

#include "common/admin/role_admin.h"
#include "common/query/read_memory.h"
#include "common/runtime/auditor.h"
#include "common/runtime/digest_exchange.h"
#include "common/runtime/replicator.h"
#include "common/transport/apis.h"

namespace gapless::admin {

class Admin final : public transport::AdminApi {
 public:
  Admin(const runtime::ServiceOptions& options, runtime::StoreRunner& runner,
        runtime::Replicator& replicator, runtime::DigestExchange& digests,
        const runtime::Auditor& auditor, RoleAdmin role, const access::Access& access,
        query::ReadMemory& read_memory);

  absl::Status GetStatus(const v1::GetStatusRequest& request,
                         v1::GetStatusResponse& response) override;
  absl::Status ListChildren(const v1::ListChildrenRequest& request,
                            v1::ListChildrenResponse& response) override;
  absl::Status ListCharts(const v1::ListChartsRequest& request,
                          v1::ListChartsResponse& response) override;
  absl::Status ListGaps(const v1::ListGapsRequest& request,
                        v1::ListGapsResponse& response) override;
  absl::Status ListForwardGaps(const v1::ListForwardGapsRequest& request,
                               v1::ListForwardGapsResponse& response) override;
  absl::Status Coverage(const v1::CoverageRequest& request, v1::CoverageResponse& response,
                        const std::function<bool()>& is_cancelled) override;
  absl::Status Query(const v1::QueryRequest& request, v1::QueryResponse& response) override;
  absl::Status Verify(const v1::VerifyRequest& request, v1::VerifyResponse& response,
                      const std::function<bool()>& is_cancelled) override;
  absl::Status Pause(const v1::PauseRequest& request, v1::PauseResponse& response) override;
  absl::Status Resume(const v1::ResumeRequest& request, v1::ResumeResponse& response) override;
  absl::Status Skip(const v1::SkipRequest& request, v1::SkipResponse& response) override;
  absl::Status Resync(const v1::ResyncRequest& request, v1::ResyncResponse& response) override;
  absl::Status Resend(const v1::ResendRequest& request, v1::ResendResponse& response) override;
  absl::Status Forget(const v1::ForgetRequest& request, v1::ForgetResponse& response) override;
  absl::Status Delete(const v1::DeleteRequest& request, v1::DeleteResponse& response,
                      const std::function<bool()>& is_cancelled) override;
  absl::Status Retire(const v1::RetireRequest& request, v1::RetireResponse& response) override;
  absl::Status CloseGaps(const v1::CloseGapsRequest& request,
                         v1::CloseGapsResponse& response) override;
  absl::Status Purge(const v1::PurgeRequest& request, v1::PurgeResponse& response,
                     const std::function<bool()>& is_cancelled) override;
  absl::Status SetMetered(const v1::SetMeteredRequest& request,
                          v1::SetMeteredResponse& response) override;
  absl::Status Backup(const v1::BackupRequest& request, v1::BackupResponse& response) override;
  absl::Status Enroll(const v1::EnrollRequest& request, v1::EnrollResponse& response) override;
  absl::Status Revoke(const v1::RevokeRequest& request, v1::RevokeResponse& response) override;
  absl::Status ListSites(const v1::ListSitesRequest& request,
                         v1::ListSitesResponse& response) override;

  // GetStatus without the lists of children and parents.
  void DescribeService(const runtime::ServiceStatus& node, v1::GetStatusResponse& response);

 private:
  // Commits `edit` to this service's copy of a child.
  absl::Status EditCopy(const std::string& child,
                        const std::function<void(store::ChildStore&)>& edit);

  const runtime::ServiceOptions& options_;
  runtime::StoreRunner& runner_;
  runtime::Replicator& replicator_;
  runtime::DigestExchange& digests_;
  const runtime::Auditor& auditor_;
  const RoleAdmin role_;
  const access::Access& access_;
  query::ReadMemory& read_memory_;
  const Time started_;
};

}  // namespace gapless::admin
