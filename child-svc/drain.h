#pragma once

#include "common/runtime/replicator.h"
#include "common/server/program.h"

namespace gapless::child {

// Waits until the parents have all that the store has, or `pause` says that the time is over, and
// logs the outcome. The store must take no more samples. A child that `is_ephemeral` and has handed
// over everything then retires itself, so that its parents expect nothing more.
void HandOver(runtime::Replicator& replicator, bool is_ephemeral, const server::Pause& pause);

}  // namespace gapless::child
