#pragma once

#include <optional>
#include <vector>

#include "common/store/child_store.h"

// How far a copy of a child has come with its upstream.
namespace gapless::replication {

inline store::Upstream& EditUpstream(store::ChildStore& child) {
  std::optional<store::Upstream>& upstream = child.EditState().upstream;
  return upstream ? *upstream : upstream.emplace();
}

const store::Upstream& UpstreamOf(const store::ChildStore& child);

// The samples were collected into this store, while it had another name than now.
inline bool HasFormerName(const store::ChildStore& child) {
  return !child.state().upstream && !child.state().undated &&
         child.name() != child.store_state().name;
}

// The samples were collected into this store, and no more will be. The child may go on elsewhere.
inline bool IsNoLongerCollected(const store::ChildStore& child) {
  return HasFormerName(child) || (!child.state().upstream && child.store_state().is_read_only);
}

// An operator has retired it, or it has itself, and it has collected nothing since.
inline bool IsRetired(const store::ChildStore& child) {
  const Retirement& retirement = child.state().decisions.retirement;
  return retirement.is_retired && child.extent().before <= retirement.decided;
}

// By its last report, the subscriber wants nothing more of `child`.
inline bool HasAllOf(const store::ChildStore& child, const store::Subscriber& subscriber) {
  return subscriber.completion == 1 && subscriber.complete_revision >= child.last_change();
}

// Records that the child now comes through the stores of `path`. The name of the last of them,
// `peer`, tells a wiped parent from a new route.
void SetPath(store::ChildStore& child, std::vector<StoreId> path, const std::string& peer);

// The samples up to this time are held or in a gap, as upstream or a sibling has told. A late write
// may still add some.
Time HeardUntil(const store::ChildStore& child);

// Contains what a metered link, a bundle or --max-series had kept back when the child was retired.
// No ledger has it. It is empty for any other child.
TimeRange HeldBackForGood(const store::ChildStore& child);

// `until`, or the start of what is pending if that is earlier.
Time BeforeAllPending(const store::ChildStore& child, Time until);

// Nothing is pending up to this time.
Time CompleteUntil(const store::ChildStore& child);

// Likewise, with what the siblings have brought or are yet to bring.
Time CompleteUntilWithSiblings(const store::ChildStore& child);

// The share of this catch-up that is done, by time summed over the parts. It is 1 only when nothing
// is pending.
double CompletionOf(const store::ChildStore& child);

}  // namespace gapless::replication
