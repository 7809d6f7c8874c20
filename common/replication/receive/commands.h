#pragma once

#include "common/base/time.h"
#include "common/store/child_store.h"

// What an operator can do to a parent's copy of a child. Each edits the store, and the child's
// receiver follows at its next step. Those that take a part are for store::EditEachPart.
namespace gapless::replication {

void SetPaused(store::ChildStore& child, bool paused);

// Gives up what is pending in `range`, and returns its length.
Millis Skip(store::ChildStore& child, store::Part& part, TimeRange range);

// Likewise for what is awaited from siblings, and lies wholly in `range`.
Millis SkipAwaited(store::ChildStore& child, TimeRange range);
// And for what was held back of a child that is retired.
Millis SkipHeldBack(store::ChildStore& child, TimeRange range);

// Stops listing what is lost in `range`: of a part, or of the child without naming any. It works on
// collected data too.
void CloseGaps(store::ChildStore& child, store::Part& part, TimeRange range);
void CloseNamelessGaps(store::ChildStore& child, TimeRange range);

// Wants `range` of a part again, as far as upstream has it.
void Refetch(store::ChildStore& child, store::Part& part, TimeRange range);

// A part that was removed whole has no ledger to want it back. If one may have lain in `range`,
// this has upstream announce every part again.
void Recall(store::ChildStore& child, TimeRange range);

// The start of a Resync: lifts every refusal of the child, and recalls `range`. Then refetch it.
void Readmit(store::ChildStore& child, TimeRange range);

void Forget(store::ChildStore& child);
// What was awaited from the sibling is listed as lost.
void ForgetSibling(store::ChildStore& child, const std::string& sibling);

void SetRetired(store::ChildStore& child, bool is_retired, Time now);

}  // namespace gapless::replication
