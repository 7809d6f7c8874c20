#pragma once

#include <memory>
#include <span>

#include "common/server/service.h"
#include "parent-svc/forward/receiver_options.h"

namespace gapless::forward {

// All that a parent does for its --forward receivers, for as long as it lives.
class Forwarding : public admin::ForwardApi {
 public:
  // Nothing is sent before Start.
  static absl::StatusOr<std::unique_ptr<Forwarding>> Open(
      server::Service& service, std::span<const ReceiverOptions> receivers);

  virtual void Start() = 0;
  // Hands its children over to the siblings. Call it before the service stops.
  virtual void Leave() = 0;
  virtual void AddMetrics(const runtime::ServiceStatus& status,
                          metrics::MetricsPage& page) const = 0;
  virtual void AddStatus(const runtime::ServiceStatus& status,
                         v1::GetStatusResponse& response) const = 0;
};

}  // namespace gapless::forward
