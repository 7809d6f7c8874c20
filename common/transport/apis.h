#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/access/rights.h"
#include "gapless/v1/admin.pb.h"
#include "gapless/v1/ingest.pb.h"

// The unary RPCs, free of gRPC. Calls come from many threads at once, and may block.
namespace gapless::transport {

class AdminApi {
 public:
  virtual ~AdminApi() = default;

  virtual absl::Status GetStatus(const v1::GetStatusRequest&, v1::GetStatusResponse&) = 0;
  virtual absl::Status ListChildren(const v1::ListChildrenRequest&, v1::ListChildrenResponse&) = 0;
  virtual absl::Status ListCharts(const v1::ListChartsRequest&, v1::ListChartsResponse&) = 0;
  virtual absl::Status ListGaps(const v1::ListGapsRequest&, v1::ListGapsResponse&) = 0;
  virtual absl::Status ListForwardGaps(const v1::ListForwardGapsRequest&,
                                       v1::ListForwardGapsResponse&) = 0;
  virtual absl::Status Coverage(const v1::CoverageRequest&, v1::CoverageResponse&,
                                const std::function<bool()>& is_cancelled) = 0;
  virtual absl::Status Query(const v1::QueryRequest&, v1::QueryResponse&) = 0;
  virtual absl::Status Verify(const v1::VerifyRequest&, v1::VerifyResponse&,
                              const std::function<bool()>& is_cancelled) = 0;
  virtual absl::Status Pause(const v1::PauseRequest&, v1::PauseResponse&) = 0;
  virtual absl::Status Resume(const v1::ResumeRequest&, v1::ResumeResponse&) = 0;
  virtual absl::Status Skip(const v1::SkipRequest&, v1::SkipResponse&) = 0;
  virtual absl::Status Resync(const v1::ResyncRequest&, v1::ResyncResponse&) = 0;
  virtual absl::Status Resend(const v1::ResendRequest&, v1::ResendResponse&) = 0;
  virtual absl::Status Forget(const v1::ForgetRequest&, v1::ForgetResponse&) = 0;
  virtual absl::Status Delete(const v1::DeleteRequest&, v1::DeleteResponse&,
                              const std::function<bool()>& is_cancelled) = 0;
  virtual absl::Status Retire(const v1::RetireRequest&, v1::RetireResponse&) = 0;
  virtual absl::Status CloseGaps(const v1::CloseGapsRequest&, v1::CloseGapsResponse&) = 0;
  virtual absl::Status Purge(const v1::PurgeRequest&, v1::PurgeResponse&,
                             const std::function<bool()>& is_cancelled) = 0;
  virtual absl::Status SetMetered(const v1::SetMeteredRequest&, v1::SetMeteredResponse&) = 0;
  virtual absl::Status Backup(const v1::BackupRequest&, v1::BackupResponse&) = 0;
  virtual absl::Status Enroll(const v1::EnrollRequest&, v1::EnrollResponse&) = 0;
  virtual absl::Status Revoke(const v1::RevokeRequest&, v1::RevokeResponse&) = 0;
  virtual absl::Status ListSites(const v1::ListSitesRequest&, v1::ListSitesResponse&) = 0;
};

using WriteApi = std::function<absl::Status(const v1::WriteRequest&, v1::WriteResponse&)>;

// A service of another protocol, with one method that decodes its own requests.
struct RawApi {
  std::string service;  // With its package.
  std::string method;
  access::Right right = access::Right::kAdmin;
  std::function<absl::StatusOr<std::string>(std::string_view request)> call;
};

}  // namespace gapless::transport
