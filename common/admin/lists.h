#pragma once

#include "absl/status/status.h"
#include "common/runtime/replicator.h"
#include "gapless/v1/admin.pb.h"

// The paged admin calls that read the store.
namespace gapless {

// A chart's parts as one, where the worse state shows, or else the child's dropped charts.
IntervalMap<GapReason> GapsOf(const ChildStore& child, const Chart* chart, TimeRange range);

absl::Status ListChildren(Store& store, const NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response);

absl::Status ListCharts(Store& store, Replicator& replicator, const v1::ListChartsRequest& request,
                        v1::ListChartsResponse& response);

absl::Status ListGaps(Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response);

}  // namespace gapless
