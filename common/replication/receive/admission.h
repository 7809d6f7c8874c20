#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/replication/stream.h"
#include "common/store/store.h"

namespace gapless {

using CountersByChild = std::map<std::string, ChannelCounters, std::less<>>;

// Decides which of the waiting offers a receiver takes up, so that each child's name has one source
// at a time. Returns when to call it again, if no message comes first.
std::optional<Instant> AdmitOffers(Streams& streams, WriteTxn& transaction,
                                   CountersByChild& all_counters, Instant now);

}  // namespace gapless
