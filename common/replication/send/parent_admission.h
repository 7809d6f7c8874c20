#pragma once

#include <optional>

#include "common/replication/send/sender.h"
#include "common/replication/session.h"

namespace gapless::replication {

// Gives a greeted session its sender, unless another run of the same parent is being served. Then
// both are probed: a dead session is replaced, and a live one shows `session` to be a clone's.
// Returns when to call it again, if the probes are still out.
std::optional<Instant> AdmitParent(Session& session, Sessions& sessions,
                                   const ReplicationConfig& config, Clocks& clocks, Senders& all);

}  // namespace gapless::replication
