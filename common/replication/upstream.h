#pragma once

#include <optional>
#include <vector>

#include "common/store/source.h"

// Where a copy of a child stands with its source.
namespace gapless {

inline Upstream& EditUpstream(Source& source) {
  std::optional<Upstream>& upstream = source.EditState().upstream;
  return upstream ? *upstream : upstream.emplace();
}

const Upstream& UpstreamOf(const Source& source);

// The samples were collected into this store, while it had another name than now.
inline bool HasFormerName(const Source& source) {
  return !source.state().upstream && source.name() != source.journal().name;
}

// The samples were collected into this store, and no more will be. The child may go on elsewhere.
inline bool IsNoLongerCollected(const Source& source) {
  return HasFormerName(source) || (!source.state().upstream && source.journal().is_read_only);
}

// The child comes by these stores from now on. `is_same_peer` says that the last of them runs under
// the same name as before.
void SetPath(Source& source, std::vector<StoreId> path, bool is_same_peer);

// Nothing is pending up to this time.
Time CompleteUntil(const Source& source);

// In chart-time. It is 1 only when nothing is pending.
double CompletionOf(const Source& source);

}  // namespace gapless
