#pragma once

#include <functional>

#include "absl/status/status.h"
#include "common/coverage/survey.h"
#include "common/query/read_memory.h"
#include "gapless/v1/coverage.pb.h"

namespace gapless::admin {

void PutCoverage(const coverage::ChartCoverage& chart, v1::ChartCoverage& entry);

// One page of Admin.Coverage.
absl::Status ListCoverage(store::Store& store, const replication::NodeStatus& status,
                          query::ReadMemory& memory, const v1::CoverageRequest& request,
                          v1::CoverageResponse& response,
                          const std::function<bool()>& is_cancelled);

}  // namespace gapless::admin
