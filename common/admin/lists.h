#pragma once

#include "absl/status/status.h"
#include "common/runtime/replicator.h"
#include "gapless/v1/admin.pb.h"

// The paged admin calls that read the store.
namespace gapless {

absl::Status ListChildren(Store& store, const NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response);

absl::Status ListCharts(Store& store, Replicator& replicator, const v1::ListChartsRequest& request,
                        v1::ListChartsResponse& response);

absl::Status ListGaps(Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response);

}  // namespace gapless
