#pragma once

#include "common/promql/evaluation.h"
#include "common/promql/window.h"

// Selectors and subqueries: where samples become values at steps.
namespace gapless::promql {

// Gives each series of a selector or a subquery, with its labels as they are. A selector without a
// range has windows as wide as the lookback, and they alone have stale markers.
absl::Status ReduceWindows(Evaluation& evaluation, const Expression& input, const Steps& steps,
                           const Reduction& reduction, Sink sink);

// The samples themselves, as an instant query of a range gives them.
using RawSink = absl::FunctionRef<absl::Status(Labels, Samples)>;
absl::Status ReadRange(Evaluation& evaluation, const Expression& input, Time time, RawSink sink);

Samples SamplesOf(const Series& series, const Steps& steps);

// The last sample, unless that is a stale marker.
Value LatestValue(const Window& window, Notes& notes);

}  // namespace gapless::promql
