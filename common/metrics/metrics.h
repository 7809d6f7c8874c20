#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "common/maintenance/housekeeper.h"
#include "common/metrics/metrics_page.h"
#include "common/replication/status.h"
#include "common/scrub/stats.h"

namespace gapless::metrics {

// The value of the `path` label for each lane.
inline constexpr std::array kLaneNames{std::pair(replication::Lane::kLive, "live"),
                                       std::pair(replication::Lane::kBackfill, "backfill")};

// A parent sends many children to each of its own parents. It sets `names_children`, which adds a
// `child` label to the series about sending.
void AddReplicationMetrics(const replication::NodeStatus& status, bool names_children,
                           MetricsPage& page);
void AddStoreMetrics(const store::StoreStats& store,
                     const maintenance::HousekeepingStats& housekeeping, MetricsPage& page);
void AddScrubMetrics(const scrub::ScrubStats& scrub, Time now, MetricsPage& page);
void AddProcessMetrics(std::string_view role, MetricsPage& page);

}  // namespace gapless::metrics
