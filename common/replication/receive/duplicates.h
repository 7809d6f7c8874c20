#pragma once

#include <span>

#include "common/store/child_store.h"

namespace gapless::replication {

// Two machines may have one name, such as a default host name, and never be connected at the same
// time. To a parent, the second looks like the first after a wipe or a restore, and is accepted.
// But a store that was wiped never comes back. So if the first does come back, it is a duplicate,
// and is refused until Resync.

// `run` and its successors are refused from now on.
void NoteClone(store::ChildStore& child, RunId run);

// Another store has taken the name of `origin`.
void NoteFormerOrigin(store::ChildStore& child, StoreId origin);

// The child's store now has the history `runs`, which branches off the known history at `shared`.
// The known runs after that point are refused from now on.
void NoteAbandonedRuns(store::ChildStore& child, const History& runs, Revision shared);

// Whether an offer by `path`, from a sender with these `runs`, is that of a duplicate.
bool IsDuplicate(const store::Upstream& upstream, std::span<const StoreId> path,
                 const History& runs);

void ForgetDuplicates(store::ChildStore& child);

}  // namespace gapless::replication
