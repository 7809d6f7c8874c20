#pragma once

#include <span>
#include <vector>

#include "common/base/time.h"
#include "common/model/ids.h"

namespace gapless {

// The life of one process on a store, from opening it to closing it or crashing. Revisions alone
// cannot reveal a restore from a backup, since the restored store counts through the same numbers
// again. But it does so in runs with other ids.
struct Run {
  RunId id{};
  Revision start{};  // The store's revision when the run began.
  Time started;      // The Unix epoch if unknown, as it is for a peer's runs.
  Time down_since;   // The last sign of life of the run before, likewise.

  friend bool operator==(const Run&, const Run&) = default;
};

// The latest runs of a store, oldest first.
using History = std::vector<Run>;

// The spans of `range` between the runs, in order. One of less than a second is left out, since a
// store that is only reopened begins a run too.
std::vector<TimeRange> DowntimesOf(std::span<const Run> runs, TimeRange range);

// The last revision at which two copies of one store were the same. Each copy is given by its
// history and the revision that it has reached. Without a run in common, the result is 0.
//
// For example, a parent has seen run A up to revision 90. The child was then restored from a backup
// made at revision 60, where its run B starts. The two share revision 60.
Revision SharedRevision(std::span<const Run> a, Revision a_end, std::span<const Run> b,
                        Revision b_end);

// Whether a store that has gone through `runs` up to `end` once was at `revision` in `run`.
bool HasPassed(std::span<const Run> runs, Revision end, RunId run, Revision revision);

}  // namespace gapless
