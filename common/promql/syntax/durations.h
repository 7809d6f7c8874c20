#pragma once

#include "absl/status/statusor.h"
#include "common/model/query_text.h"
#include "common/promql/engine.h"

// The durations and times of selectors and subqueries. A duration may be arithmetic, as in
// [max_of(step(), 1m) * 2], which is worked out at once.
namespace gapless::promql {

// A range or a step, which is above 0.
absl::StatusOr<Millis> TakeLength(QueryText& text, const Timing& timing);
// What follows `offset`. Arithmetic needs parentheses there.
absl::StatusOr<Millis> TakeOffset(QueryText& text, const Timing& timing);
// What follows `@`.
absl::StatusOr<Time> TakeTime(QueryText& text, const Timing& timing);

}  // namespace gapless::promql
