#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "common/query_api/shortfall.h"
#include "common/replication/presence.h"
#include "common/store/child_store.h"

namespace gapless::query_api {

// Gives each span in which any series of the child may lack samples, even a series of which the
// store knows nothing. `presence` is what the board has. With `only_priority`, it leaves out what
// cannot concern the series that `presence->priority` chooses.
void ForEachLackOf(const store::ChildStore& child,
                   const std::optional<replication::Presence>& presence, bool only_priority,
                   Time now, absl::FunctionRef<void(Lack, TimeRange)> visit);

}  // namespace gapless::query_api
