#pragma once

#include "common/access/access.h"
#include "common/metrics/metrics_page.h"
#include "common/replication/status.h"
#include "gapless/v1/admin.pb.h"

// What the status and the metrics say of certificates, tokens and refusals.
namespace gapless::admin {

void PutAccessStatus(const access::Access& access, const replication::NodeStatus& node,
                     v1::AccessStatus& out);
void AddAccessMetrics(const access::Access& access, metrics::MetricsPage& page);

}  // namespace gapless::admin
