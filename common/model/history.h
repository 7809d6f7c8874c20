#pragma once

#include <span>
#include <vector>

#include "common/base/time.h"
#include "common/model/ids.h"

namespace gapless {

struct Run {
  RunId id{};
  Revision start{};  // The store's revision when the run began.
  Time started;      // Known only of a store's own runs. The epoch stands for unknown.

  friend bool operator==(const Run&, const Run&) = default;
};

// The latest runs of a store, oldest first.
using History = std::vector<Run>;

// The last revision at which two copies of one store were the same. Each copy is given by its
// history and the revision that it has reached. Without a run in common, the result is 0.
Revision SharedRevision(std::span<const Run> a, Revision a_end, std::span<const Run> b,
                        Revision b_end);

}  // namespace gapless
