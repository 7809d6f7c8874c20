#pragma once

#include "common/access/access.h"
#include "common/metrics/metrics_page.h"
#include "common/replication/status.h"
#include "gapless/v1/admin.pb.h"

// What the status and the metrics say of certificates, tokens and refusals.
namespace gapless {

void PutAccessStatus(const Access& access, const NodeStatus& node, v1::AccessStatus& out);
void AddAccessMetrics(const Access& access, MetricsPage& page);

}  // namespace gapless
