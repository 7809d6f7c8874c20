#pragma once

#include "common/maintenance/housekeeper.h"
#include "common/replication/status.h"
#include "common/scrub/stats.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::admin {

void PutReplicationStatus(const replication::ChannelStatus& status, Instant now,
                          v1::ReplicationStatus& out);

// Fills the lists of children and parents, the furthest behind first.
void PutPeers(const replication::NodeStatus& status, v1::GetStatusResponse& response);

void PutStoreStatus(const store::StoreStats& stats,
                    const maintenance::HousekeepingStats& housekeeping, v1::StoreStatus& out);

void PutScrubStatus(const scrub::ScrubStats& scrub, v1::StoreStatus& store);

}  // namespace gapless::admin
