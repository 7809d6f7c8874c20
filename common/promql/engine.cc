#include "common/promql/engine.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/promql/evaluation.h"
#include "common/promql/ranges.h"
#include "common/promql/syntax/checks.h"
#include "common/promql/syntax/parser.h"

namespace gapless::promql {
namespace {

bool IsRange(const Timing& timing) { return timing.step != Millis(0); }

absl::Status CheckTiming(const Timing& timing) {
  if (timing.end < timing.start) {
    return absl::InvalidArgumentError("end timestamp must not be before start time");
  }
  if (timing.step < Millis(0) || (!IsRange(timing) && timing.end != timing.start)) {
    return absl::InvalidArgumentError("the step of a range query must be above 0");
  }
  if (timing.lookback <= Millis(0))
    return absl::InvalidArgumentError("the lookback must be above 0");
  if (IsRange(timing) &&
      static_cast<size_t>((timing.end - timing.start) / timing.step) > kMaxRangeSteps) {
    return absl::InvalidArgumentError(absl::StrCat("a range query has more than the limit of ",
                                                   kMaxRangeSteps,
                                                   " steps; ask for a longer step"));
  }
  return absl::OkStatus();
}

Steps StepsOf(const Timing& timing) {
  if (!IsRange(timing)) return {timing.start};
  return {timing.start, timing.step,
          static_cast<size_t>((timing.end - timing.start) / timing.step) + 1};
}

void AddSelectors(const Expression& expression, std::vector<Selector>& selectors) {
  if (const auto* selection = expression.As<Selection>()) selectors.push_back(selection->selector);
  for (const Expression& argument : expression.arguments) AddSelectors(argument, selectors);
}

}  // namespace

absl::StatusOr<Query> Query::Parse(std::string_view text, const Timing& timing,
                                   size_t regex_bytes) {
  if (text.size() > kMaxQueryBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a query of ", text.size(), " bytes, and the limit is ", kMaxQueryBytes));
  }
  if (!IsValidUtf8(text)) return absl::InvalidArgumentError("the query is not valid UTF-8");
  GAPLESS_RETURN_IF_ERROR(CheckTiming(timing));
  GAPLESS_ASSIGN_OR_RETURN(Expression root, ParseExpression(text, timing, regex_bytes));
  if (IsRange(timing) && root.type != ValueType::kScalar && root.type != ValueType::kVector) {
    return absl::InvalidArgumentError(
        absl::StrCat("invalid expression type ", Quoted(NameOf(root.type)),
                     " for range query, must be Scalar or instant Vector"));
  }
  return Query(text, timing, std::make_shared<const Expression>(std::move(root)));
}

ValueType Query::type() const { return root_->type; }

std::vector<Selector> Query::selectors() const {
  std::vector<Selector> selectors;
  AddSelectors(*root_, selectors);
  return selectors;
}

absl::StatusOr<Answer> Query::Evaluate(Source& source, const Resources& resources) const {
  Answer answer{.type = IsRange(timing_) ? ValueType::kMatrix : type()};
  if (const auto* text = root_->As<std::string>()) {
    answer.text = *text;
    return answer;
  }
  Evaluation evaluation(source, resources, timing_.lookback);
  Lease lease(evaluation.budget());
  const auto keep = [&](Labels labels, Samples samples) {
    lease.AddEntry(labels);
    lease.Add(samples.floats.capacity() * sizeof(Point) +
              samples.histograms.capacity() * sizeof(HistogramPoint));
    answer.series.push_back({std::move(labels), std::move(samples)});
    return evaluation.budget().Check();
  };
  if (type() == ValueType::kMatrix) {
    GAPLESS_RETURN_IF_ERROR(ReadRange(evaluation, *root_, timing_.start, keep));
  } else {
    const Steps steps = StepsOf(timing_);
    GAPLESS_RETURN_IF_ERROR(evaluation.Evaluate(*root_, steps, [&](Series series) {
      return keep(std::move(series.labels), SamplesOf(series, steps));
    }));
  }
  if (IsRange(timing_) || !root_->is_ordered) {
    std::ranges::sort(answer.series, IsBefore, &Answer::Series::labels);
  }
  evaluation.annotations().WriteTo(answer, text_);
  return answer;
}

}  // namespace gapless::promql
