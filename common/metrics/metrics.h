#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "common/maintenance/housekeeper.h"
#include "common/metrics/metrics_page.h"
#include "common/replication/status.h"

namespace gapless {

// The values of the label path.
inline constexpr std::array kLaneNames{std::pair(Lane::kLive, "live"),
                                       std::pair(Lane::kBackfill, "backfill")};

// `names_children` adds the label child to the series about parents.
void AddReplicationMetrics(const NodeStatus& status, bool names_children, MetricsPage& page);
void AddStoreMetrics(const StoreStats& store, const HousekeepingStats& housekeeping,
                     MetricsPage& page);
void AddProcessMetrics(std::string_view role, MetricsPage& page);

}  // namespace gapless
