#pragma once

#include "common/store/child_store.h"
#include "common/store/floors.h"

// What a sibling has lost is no loss if upstream answers for it, with the samples or with a gap of
// its own. It does so for all that it once had in the history that it still has. So a copy keeps
// the sources of what it has heard of by other ways, until it has followed upstream that far.
namespace gapless::replication {

// Those of all that this copy holds or has heard of, for its siblings.
store::Sources SourcesOf(const store::ChildStore& child);

void AddSources(store::ChildStore& child, const store::Sources& sources);
// For samples up to `until` that no upstream will answer for.
void AddUnknownSource(store::ChildStore& child, Time until);

// Drops the sources that upstream has answered for, and the losses at siblings that no other
// source reaches.
void SettleSources(store::ChildStore& child, const store::Floors& floors);

}  // namespace gapless::replication
