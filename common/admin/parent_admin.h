#pragma once

#include "absl/status/statusor.h"
#include "common/metrics/metrics_page.h"
#include "common/transport/apis.h"

namespace gapless {

struct ServiceStatus;

// The admin calls that are about a parent's --forward receivers.
class ForwardApi {
 public:
  virtual ~ForwardApi() = default;

  virtual absl::Status ListGaps(const v1::ListForwardGapsRequest&,
                                v1::ListForwardGapsResponse&) = 0;
  virtual absl::Status Resend(const v1::ResendRequest&, v1::ResendResponse&) = 0;
  virtual absl::Status Skip(const v1::SkipRequest&, v1::SkipResponse&) = 0;
};

// What a child or a parent adds to the parts that both have.
class Extension {
 public:
  virtual ~Extension() = default;

  // Begins its own work, once nothing else can stop the start.
  virtual void Start() = 0;
  virtual void AddMetrics(const ServiceStatus& status, MetricsPage& page) const = 0;
  virtual void AddStatus(const ServiceStatus& /*status*/,
                         v1::GetStatusResponse& /*response*/) const {}
  // Empty for a service without Ingest.
  virtual WriteApi write_api() { return nullptr; }
  virtual absl::StatusOr<ForwardApi*> forward_api() const {
    return absl::FailedPreconditionError("a child forwards nothing: make this call on a parent");
  }
};

}  // namespace gapless
