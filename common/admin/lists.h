#pragma once

#include "absl/status/status.h"
#include "common/runtime/replicator.h"
#include "gapless/v1/admin.pb.h"

// The paged admin calls that read the store.
namespace gapless::admin {

absl::Status ListChildren(store::Store& store, const replication::NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response);

absl::Status ListCharts(store::Store& store, runtime::Replicator& replicator,
                        const v1::ListChartsRequest& request, v1::ListChartsResponse& response);

absl::Status ListGaps(store::Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response);

}  // namespace gapless::admin
