#include "common/promql/evaluation.h"

#include "common/base/status.h"
#include "common/promql/functions/function.h"
#include "common/promql/merger.h"
#include "common/promql/operators/operators.h"
#include "common/promql/ranges.h"

namespace gapless::promql {
namespace {

void RepeatFirstStep(Series& series, size_t count) {
  const Value value = series.At(0);
  if (value.number) series.floats.Cover(0, count);
  for (size_t step = 1; step < count; ++step) series.Put(step, value);
}

}  // namespace

absl::Status Evaluation::Evaluate(const Expression& expression, const Steps& steps, Sink sink) {
  GAPLESS_RETURN_IF_ERROR(budget_.Check());
  if (steps.count == 0) return absl::OkStatus();
  const bool repeats = expression.is_constant && steps.count > 1;
  return Dispatch(expression, repeats ? Steps{steps.first} : steps, [&](Series series) {
    if (series.empty()) return absl::OkStatus();
    if (repeats) RepeatFirstStep(series, steps.count);
    GAPLESS_RETURN_IF_ERROR(budget_.Check());
    return sink(std::move(series));
  });
}

absl::Status Evaluation::Dispatch(const Expression& expression, const Steps& steps, Sink sink) {
  if (const auto* number = expression.As<double>()) {
    return sink(Tabulate(steps, [&](size_t /*step*/) { return *number; }));
  }
  if (expression.As<Selection>() != nullptr) {
    return ReduceWindows(*this, expression, steps, {.reduce = LatestValue}, sink);
  }
  if (const auto* call = expression.As<Call>()) {
    return call->function->evaluate({*this, expression, steps}, sink);
  }
  if (expression.As<Aggregation>() != nullptr) return Aggregate(*this, expression, steps, sink);
  if (expression.As<Operation>() != nullptr) return Operate(*this, expression, steps, sink);
  GAPLESS_CHECK(expression.As<Sign>() != nullptr);
  return ApplySign(*this, expression, steps, sink);
}

absl::StatusOr<Scalars> Evaluation::EvaluateScalar(const Expression& expression,
                                                   const Steps& steps) {
  Scalars scalars(budget_);
  GAPLESS_RETURN_IF_ERROR(Evaluate(expression, steps, [&](Series series) {
    scalars = std::move(series.floats);
    return absl::OkStatus();
  }));
  GAPLESS_CHECK(scalars.steps().size() == steps.count);
  return scalars;
}

absl::Status Evaluation::Map(const Expression& expression, const Steps& steps,
                             absl::FunctionRef<void(Series&)> change, Sink sink) {
  const auto produce = [&](Sink changed) {
    return Evaluate(expression, steps, [&](Series series) {
      change(series);
      return changed(std::move(series));
    });
  };
  return DropNames(expression, produce, sink);
}

absl::Status Evaluation::DropNames(const Expression& input,
                                   absl::FunctionRef<absl::Status(Sink)> produce, Sink sink) {
  Merger merger(budget_);
  GAPLESS_RETURN_IF_ERROR(produce([&](Series series) {
    series.labels = WithoutName(series.labels);
    const bool may_meet = input.mixes_names || has_types_or_units_;
    return may_meet ? merger.Add(std::move(series)) : sink(std::move(series));
  }));
  return merger.Drain(sink);
}

absl::StatusOr<std::vector<Batch>> Evaluation::Select(const Selector& selector,
                                                      const Windows& windows, Lease& lease) {
  const auto admit = [&](size_t series, size_t bytes) {
    GAPLESS_RETURN_IF_ERROR(CheckSelectedSeries(selected_series_ += series, resources_.max_series));
    lease.Add(bytes);
    return budget_.Check();
  };
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Batch> batches, source_.Select(selector, windows, admit));
  for (const Batch& batch : batches) {
    for (const Labels& labels : batch.series) Meet(labels);
  }
  return batches;
}

Series Evaluation::Tabulate(const Steps& steps, absl::FunctionRef<Number(size_t step)> value,
                            Labels labels) {
  Series series(std::move(labels), budget_);
  series.floats.Cover(0, steps.count);
  for (const size_t step : series.floats.steps()) series.floats[step] = value(step);
  return series;
}

}  // namespace gapless::promql
