#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/coverage/child_facts.h"
#include "common/coverage/runs.h"

namespace gapless::coverage {

// The times within a range at which a chart's target was down, in order.
using FindOutages = absl::FunctionRef<absl::StatusOr<std::span<const TimeRange>>(TimeRange)>;

// The spans of a chart that are not whole, in order. `gaps` are the chart's own, with what has
// expired. They hide all else. Then come the child's facts, and then the target's outages.
absl::StatusOr<std::vector<Span>> SpansOf(Runs& runs, const Causes& gaps, const ChildFacts& child,
                                          FindOutages find_outages);

}  // namespace gapless::coverage
