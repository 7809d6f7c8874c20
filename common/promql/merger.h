#pragma once

#include "common/promql/groups.h"
#include "common/promql/series.h"

namespace gapless::promql {

// Gathers series whose labels have changed, and so may now be the same. Those become one series,
// which is an error only if they have values at the same step.
class Merger {
 public:
  explicit Merger(Budget& budget) : merged_(budget) {}

  absl::Status Add(Series series);
  // Gives them up, in the order in which they came.
  absl::Status Drain(Sink sink);

 private:
  Groups<Series> merged_;
};

}  // namespace gapless::promql
