#pragma once

#include <memory>
#include <span>

#include "common/metrics/metrics_page.h"
#include "gapless/v1/admin.pb.h"
#include "parent-svc/forward/forwarder.h"

// What an operator is shown of forwarding.
namespace gapless::forward {

void Describe(const Forwarder& forwarder, const runtime::ServiceStatus& parent,
              v1::ForwardStatus& out);
void AddMetrics(const Forwarder& forwarder, const runtime::ServiceStatus& parent,
                metrics::MetricsPage& page);

// One page, by receiver, series and time.
absl::Status ListGaps(std::span<const std::unique_ptr<Forwarder>> forwarders,
                      const v1::ListForwardGapsRequest& request,
                      v1::ListForwardGapsResponse& response);

}  // namespace gapless::forward
