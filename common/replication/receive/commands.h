#pragma once

#include <span>

#include "common/base/time.h"
#include "common/store/child_store.h"

// What an operator can do to a parent's copy of a child. Each edits the store, and the child's
// receiver follows at its next step.
namespace gapless::replication {

void SetPaused(store::ChildStore& child, bool paused);

// Gives up what is pending in `range`, and returns its length, summed over the parts.
Millis Skip(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range);

// Stops listing what is lost in `range`. With `also_nameless`, that includes the child's gaps that
// name no part. It works on collected data too.
void CloseGaps(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range,
               bool also_nameless);

// Wants `range` of a part again, as far as upstream has it.
void Refetch(store::ChildStore& child, store::Part& part, TimeRange range);

// A part that was removed whole has no ledger to want it back. If one may have lain in `range`,
// this has upstream announce every part again.
void Recall(store::ChildStore& child, TimeRange range);

// Lifts every refusal of the child, and refetches. Nothing is wanted from before `expired_until`.
void Resync(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range,
            Time expired_until);

void Forget(store::ChildStore& child);

}  // namespace gapless::replication
