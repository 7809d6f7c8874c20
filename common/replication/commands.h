#pragma once

#include <span>

#include "common/model/time.h"
#include "common/store/source.h"

// What an operator can do to a parent's copy of a child. Each edits the store, and the child's
// receiver follows at its next step.
namespace gapless {

void SetPaused(Source& source, bool paused);

// Gives up what is pending in `range`, and returns its length in chart-time.
Millis Skip(Source& source, std::span<Chart* const> charts, TimeRange range);

// Stops listing what is lost in `range`. With `also_nameless`, that includes the child's gaps that
// name no chart. It works on collected data too.
void CloseGaps(Source& source, std::span<Chart* const> charts, TimeRange range, bool also_nameless);

// Wants `range` of a chart again, as far as its source has it.
void Refetch(Source& source, Chart& chart, TimeRange range);

// Asks the source for the charts that were removed whole here, if one may have lain in `range`.
void Recall(Source& source, TimeRange range);

// Lifts every refusal of the child, and refetches. Nothing is wanted from before `expired_until`.
void Resync(Source& source, std::span<Chart* const> charts, TimeRange range, Time expired_until);

void Forget(Source& source);

}  // namespace gapless
