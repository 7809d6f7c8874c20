#pragma once

#include "common/model/history.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

// A new way to a child can answer for what was pending on the old way only if the child has lost
// nothing meanwhile. So each copy follows the history of the child's own store, through any chain.
namespace gapless::replication {

// For a parent that passes the child on. `sent` is what this subscription has been told.
void TellOrigin(const store::ChildStore& child, store::OriginMark& sent, v1::Batch& batch);

// For its receiver. `peer_run` is the sender's.
void FollowOrigin(store::ChildStore& child, RunId peer_run, const v1::Batch& batch);

// Whether a new upstream can answer for all that the copy has heard of.
bool IsOriginIntact(const store::ChildStore& child, const History& peer_runs,
                    const v1::Resume& resume);

void NoteLossAtOrigin(store::ChildStore& child);

}  // namespace gapless::replication
