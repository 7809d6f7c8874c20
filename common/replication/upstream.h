#pragma once

#include <optional>
#include <vector>

#include "common/store/child_store.h"

// Where a copy of a child stands with its source.
namespace gapless {

inline Upstream& EditUpstream(ChildStore& child) {
  std::optional<Upstream>& upstream = child.EditState().upstream;
  return upstream ? *upstream : upstream.emplace();
}

const Upstream& UpstreamOf(const ChildStore& child);

// The samples were collected into this store, while it had another name than now.
inline bool HasFormerName(const ChildStore& child) {
  return !child.state().upstream && child.name() != child.store_state().name;
}

// The samples were collected into this store, and no more will be. The child may go on elsewhere.
inline bool IsNoLongerCollected(const ChildStore& child) {
  return HasFormerName(child) || (!child.state().upstream && child.store_state().is_read_only);
}

// The child comes by these stores from now on. `is_same_peer` says that the last of them runs under
// the same name as before.
void SetPath(ChildStore& child, std::vector<StoreId> path, bool is_same_peer);

// Nothing is pending up to this time.
Time CompleteUntil(const ChildStore& child);

// In chart-time. It is 1 only when nothing is pending.
double CompletionOf(const ChildStore& child);

}  // namespace gapless
