#pragma once

#include "common/maintenance/housekeeper.h"
#include "common/replication/status.h"
#include "gapless/v1/admin.pb.h"

namespace gapless {

void PutReplicationStatus(const ChannelStatus& status, Instant now, v1::ReplicationStatus& out);

// Fills the lists of children and parents, the furthest behind first.
void PutPeers(const NodeStatus& status, v1::GetStatusResponse& response);

void PutStoreStatus(const StoreStats& stats, const HousekeepingStats& housekeeping,
                    v1::StoreStatus& out);

}  // namespace gapless
