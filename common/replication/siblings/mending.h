#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "common/replication/receive/apply_result.h"
#include "common/replication/siblings/standing.h"
#include "common/store/floors.h"

// What a sibling's words may do to this store's copy of a child. Its samples are always welcome,
// since a sample never changes. Its ledgers count only as far as it knows what this store knows.
namespace gapless::replication {

// One delivery, as the edits below see it.
struct Mending {
  store::ChildStore& child;
  const Standing& sibling;
  store::Floors floors;
  // This store's ledgers stand for the upstream's changes up to here, besides those that each part
  // was announced with.
  Revision needed{};

  size_t stored_samples = 0;
  size_t conflicts = 0;
};

// The upstream's revision that a sibling must have reached to end the gaps of `part`.
Revision NeededFor(const Mending& mending, const store::Part& part);
// The one that it had reached when it gave `reply`, if it follows the same upstream.
std::optional<Revision> RevisionOfReply(const Mending& mending, const store::Part& part,
                                        const v1::Reply& reply);

// The pieces of `range` of which this store would take samples for `part`, which may be null.
std::vector<TimeRange> WelcomeIn(const store::Floors& floors, const store::Part* part,
                                 TimeRange range);

// Whether it would leave out any of `range` for another reason than its retention. A sibling is
// told so, lest it take this store for a whole copy.
bool HasDeclined(const store::ChildStore& child, const store::Part* part, TimeRange range);
void NoteDeclined(store::ChildStore& child, const std::string& sibling);

// Stores the samples of a reply, and ends the gaps for which the sibling can vouch. `asked` is the
// chart, the number and the span that the reply is to.
ApplyResult TakeReply(Mending& mending, const v1::Ask& asked, v1::Reply& reply);

// Takes over those of the sibling's gaps in a part of which upstream has not told this store, or
// cannot. What the sibling holds up to `skipped_until` is listed as outside the window.
ApplyResult InheritGaps(Mending& mending, const v1::Listed& listed, Time skipped_until);

// Contains the gaps that name no part, and that a sibling might end.
TimeRange MendableNameless(const store::ChildStore& child, const store::Floors& floors);

// The start and the end of a comparison of all parts that the sibling has changed after `since`.
void BeginComparison(Mending& mending, const std::string& name, StoreId store_id, Revision since,
                     bool hears_upstream);
// `whole` is where no part of the sibling's had a gap, as far as that was asked.
void EndComparison(Mending& mending, const std::string& name, const SpanSet& whole,
                   bool hears_upstream);

// For a child that is known only from a sibling's inventory, until the first comparison begins.
void Await(store::ChildStore& child, const std::string& name, TimeRange span);
// Once upstream has announced all, only what lies before that is still awaited on those grounds.
void NarrowUncompared(store::ChildStore& child);
// What the sibling has is not of this child after all.
void StopAwaiting(store::ChildStore& child, const std::string& name);
// The sibling no longer has what was awaited from it.
void GiveUpAwaited(store::ChildStore& child, const std::string& name, GapReason reason);

}  // namespace gapless::replication
