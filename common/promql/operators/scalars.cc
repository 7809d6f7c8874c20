#include "common/base/status.h"
#include "common/promql/histogram/float_histogram.h"
#include "common/promql/operators/arithmetic.h"
#include "common/promql/operators/operators.h"

// Operators that take each series by itself.
namespace gapless::promql {

absl::Status ApplySign(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                       Sink sink) {
  if (!expression.As<Sign>()->is_minus)
    return evaluation.Evaluate(expression.arguments[0], steps, sink);
  const auto negate = [&](Series& series) {
    for (const size_t step : series.floats.steps()) {
      if (Number& number = series.floats[step]) number = -*number;
    }
    for (const size_t step : series.histograms.steps()) {
      if (HistogramPtr& histogram = series.histograms[step]) {
        FloatHistogram negated = *histogram;
        negated.Multiply(-1);
        histogram = evaluation.budget().Keep(std::move(negated));
      }
    }
  };
  return evaluation.Map(expression.arguments[0], steps, negate, sink);
}

absl::Status Operate(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                     Sink sink) {
  const Operation& operation = *expression.As<Operation>();
  const bool is_scalar_right = expression.arguments[1].type == ValueType::kScalar;
  if (!is_scalar_right && expression.arguments[0].type == ValueType::kVector) {
    return (IsOfSets(operation.op) ? OperateOnSets : OperateOnMatches)(evaluation, expression,
                                                                       steps, sink);
  }
  const Expression& other = expression.arguments[is_scalar_right ? 0 : 1];
  GAPLESS_ASSIGN_OR_RETURN(
      const Scalars scalars,
      evaluation.EvaluateScalar(expression.arguments[is_scalar_right ? 1 : 0], steps));
  const auto change = [&](Series& series) {
    Notes notes;
    for (const size_t step : series.steps()) {
      const Value own = series.At(step);
      if (!own) continue;
      const Value scalar{scalars[step]};
      series.Clear(step);
      series.Put(step, Apply(operation, is_scalar_right ? own : scalar,
                             is_scalar_right ? scalar : own, own, evaluation.budget(), notes)
                           .value);
    }
    evaluation.annotations().Add(notes, expression);
  };
  if (operation.drops_name()) return evaluation.Map(other, steps, change, sink);
  return evaluation.Evaluate(other, steps, [&](Series series) {
    change(series);
    return sink(std::move(series));
  });
}

}  // namespace gapless::promql
