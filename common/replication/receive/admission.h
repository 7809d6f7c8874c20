#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/replication/config.h"
#include "common/replication/receive/child_offer.h"
#include "common/replication/session.h"
#include "common/replication/status.h"
#include "common/store/store.h"

namespace gapless::replication {

// Who offers which child, by a stream or in a bundle.
struct Supplier {
  const std::string& child;
  const std::vector<StoreId>& path;
  const History& runs;
  const std::string& address;
  const std::string& only_child;  // That its credential is for. Any, when empty.
};

// The verdict if nobody else supplied the child. `known_address` is where it last came from.
OfferVerdict JudgeSupplier(const Supplier& supplier, const ReplicationConfig& config,
                           const store::ReadView& view, std::string_view known_address);

using CountersByChild = std::map<std::string, ChannelCounters, std::less<>>;

// Accepts or declines the offers that are due for review, so that each child has one upstream at a
// time. Returns when to call it again, if no message comes first.
std::optional<Instant> AdmitOffers(Sessions& sessions, const ReplicationConfig& config,
                                   store::WriteTxn& transaction, CountersByChild& all_counters,
                                   Instant now);

}  // namespace gapless::replication
