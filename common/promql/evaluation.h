#pragma once

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/promql/annotations.h"
#include "common/promql/budget.h"
#include "common/promql/series.h"
#include "common/promql/syntax/expression.h"

namespace gapless::promql {

// A scalar at each step.
using Scalars = StepArray<Number>;

// One run of a query.
//
// An expression is evaluated at all steps at once, and series by series: each passes through the
// functions above it and into an aggregation before the next is held. So the memory follows the
// size of the answer, and not the data behind it. A scalar is a series without labels.
class Evaluation {
 public:
  Evaluation(Source& source, const Resources& resources, Millis lookback)
      : source_(source), resources_(resources), lookback_(lookback), budget_(resources) {}

  // Of a scalar or a vector. The sink gets no series that is empty.
  absl::Status Evaluate(const Expression& expression, const Steps& steps, Sink sink);
  absl::StatusOr<Scalars> EvaluateScalar(const Expression& expression, const Steps& steps);
  // Gives each series after `change`, and without its metric name.
  absl::Status Map(const Expression& expression, const Steps& steps,
                   absl::FunctionRef<void(Series&)> change, Sink sink);
  // Runs `produce`, and gives the series that it makes of `input` to `sink` without their metric
  // names. They are held back only if two might then be the same.
  absl::Status DropNames(const Expression& input, absl::FunctionRef<absl::Status(Sink)> produce,
                         Sink sink);
  // Call it for all labels that a function makes, before it gives up any of its series.
  void Meet(const Labels& labels) { has_types_or_units_ |= HasTypeOrUnit(labels); }

  // Counts against the limit on series, and adds the memory of the batches to `lease`.
  absl::StatusOr<std::vector<Batch>> Select(const Selector& selector, const Windows& windows,
                                            Lease& lease);

  // A series with a float at each step.
  Series Tabulate(const Steps& steps, absl::FunctionRef<Number(size_t step)> value,
                  Labels labels = {});

  Millis lookback() const { return lookback_; }
  const ParallelFor& parallel_for() const { return resources_.parallel_for; }
  Budget& budget() { return budget_; }
  // Only for the thread that evaluates.
  Annotations& annotations() { return annotations_; }

 private:
  absl::Status Dispatch(const Expression& expression, const Steps& steps, Sink sink);

  Source& source_;
  const Resources& resources_;
  const Millis lookback_;
  Budget budget_;
  Annotations annotations_;
  size_t selected_series_ = 0;
  // Then even series of one metric may differ in nothing but what goes with its name.
  bool has_types_or_units_ = false;
};

}  // namespace gapless::promql
