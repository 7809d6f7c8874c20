#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/replication/config.h"
#include "common/replication/session.h"
#include "common/replication/status.h"
#include "common/store/store.h"

namespace gapless::replication {

using CountersByChild = std::map<std::string, ChannelCounters, std::less<>>;

// Accepts or declines the offers that are due for review, so that each child has one upstream at a
// time. Returns when to call it again, if no message comes first.
std::optional<Instant> AdmitOffers(Sessions& sessions, const ReplicationConfig& config,
                                   store::WriteTxn& transaction, CountersByChild& all_counters,
                                   Instant now);

}  // namespace gapless::replication
