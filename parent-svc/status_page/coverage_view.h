#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/replication/status.h"
#include "common/store/store.h"
#include "gapless/page/v1/page.pb.h"

namespace gapless::status_page {

// The coverage of a child's charts, added up by cause. It stops after about `effort`.
absl::StatusOr<page::v1::CoverageSummary> SumUpCoverage(store::Store& store,
                                                        const replication::NodeStatus& status,
                                                        const std::string& child, TimeRange range,
                                                        Time now,
                                                        Millis effort = std::chrono::seconds(5));

}  // namespace gapless::status_page
