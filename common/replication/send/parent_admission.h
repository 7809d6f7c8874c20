#pragma once

#include <optional>

#include "common/replication/stream.h"

namespace gapless {

// Gives a greeted stream its sender, unless another run of the same parent has one. That is a dead
// stream, which is replaced, or a clone. While it probes both, `stream.contest` is set.
// Returns when to call it again, if no message comes first.
std::optional<Instant> AdmitParent(Stream& stream, Streams& streams, CountersByParent& all_counters,
                                   Instant now);

}  // namespace gapless
