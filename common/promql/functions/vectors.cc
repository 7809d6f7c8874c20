#include <algorithm>
#include <set>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/functions/function.h"
#include "common/promql/merger.h"
#include "common/promql/ranges.h"
#include "common/promql/ranking.h"

// Functions of a vector as a whole, and of its labels.
namespace gapless::promql {
namespace {

absl::Status ToVector(const Invocation& call, Sink sink) {
  return call.evaluation.Evaluate(call.argument(0), call.steps, sink);
}

absl::Status ToScalar(const Invocation& call, Sink sink) {
  Scalars only(call.evaluation.budget());
  only.Cover(0, call.steps.count);
  GAPLESS_RETURN_IF_ERROR(
      call.evaluation.Evaluate(call.argument(0), call.steps, [&](const Series& series) {
        for (const size_t step : series.floats.steps()) {
          if (series.floats[step]) only[step] = only[step] ? kNan : *series.floats[step];
        }
        return absl::OkStatus();
      }));
  return sink(call.evaluation.Tabulate(
      call.steps, [&](size_t step) { return only[step] ? *only[step] : kNan; }));
}

// The labels that a selector gives one value, but for the metric name.
absl::StatusOr<Labels> LabelsImpliedBy(const Expression& expression) {
  Labels labels;
  const auto* selection = expression.As<Selection>();
  if (selection == nullptr) return labels;
  std::set<std::string_view> fixed;
  for (const auto& [name, op, value] : selection->matchers) {
    if (name == kNameLabel) continue;
    const bool implies = op == MatchOperator::kEqual && fixed.insert(name).second;
    GAPLESS_ASSIGN_OR_RETURN(
        labels, WithCheckedLabel(labels, {name, implies ? value : std::string_view()}));
  }
  return labels;
}

absl::Status Absent(const Invocation& call, Sink sink) {
  const Expression& input = call.argument(0);
  GAPLESS_ASSIGN_OR_RETURN(Labels labels, LabelsImpliedBy(input));
  Series absent =
      call.evaluation.Tabulate(call.steps, [](size_t /*step*/) { return 1.0; }, std::move(labels));
  const auto clear = [&](const Series& series) {
    for (const size_t step : series.steps()) {
      if (series.Has(step)) absent.Clear(step);
    }
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(
      input.type == ValueType::kVector
          ? call.evaluation.Evaluate(input, call.steps, clear)
          : ReduceWindows(call.evaluation, input, call.steps, {LatestValue}, clear));
  return sink(std::move(absent));
}

absl::Status Sort(Ranking ranking, const Invocation& call, Sink sink) {
  const bool is_instant = call.steps.count == 1;
  if (!is_instant) {
    call.evaluation.annotations().Warn(
        "sort is ineffective for range queries since results are always ordered by labels",
        call.expression);
  }
  Lease lease(call.evaluation.budget());
  std::vector<Series> held;
  GAPLESS_RETURN_IF_ERROR(
      call.evaluation.Evaluate(call.argument(0), call.steps, [&](Series series) {
        series.ClearHistograms();
        if (!is_instant || series.empty()) return sink(std::move(series));
        lease.AddEntry(series.labels);
        held.push_back(std::move(series));
        return absl::OkStatus();
      }));
  std::ranges::sort(held, ranking,
                    [](const Series& series) { return Ranked{*series.floats[0], &series.labels}; });
  for (Series& series : held) GAPLESS_RETURN_IF_ERROR(sink(std::move(series)));
  return absl::OkStatus();
}

absl::Status CheckLabelName(const Invocation& call, size_t argument, const char* role) {
  if (IsValidLabelName(call.text(argument))) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "invalid ", role, " label name in ", ToAbsl(call.expression.As<Call>()->function->name),
      "(): ", call.text(argument)));
}

// Sets the label that the second argument names, in each series for which there is a value.
absl::Status SetLabel(const Invocation& call,
                      absl::FunctionRef<std::optional<std::string_view>(const Labels&)> value_for,
                      Sink sink) {
  GAPLESS_RETURN_IF_ERROR(CheckLabelName(call, 1, "destination"));
  Merger merger(call.evaluation.budget());
  const auto relabel = [&](Series series) -> absl::Status {
    if (const auto value = value_for(series.labels)) {
      GAPLESS_ASSIGN_OR_RETURN(series.labels,
                               WithCheckedLabel(series.labels, {call.text(1), *value}));
      call.evaluation.Meet(series.labels);
    }
    return merger.Add(std::move(series));
  };
  GAPLESS_RETURN_IF_ERROR(call.evaluation.Evaluate(call.argument(0), call.steps, relabel));
  return merger.Drain(sink);
}

absl::Status LabelReplace(const Invocation& call, Sink sink) {
  const std::optional<Pattern>& pattern = call.expression.As<Call>()->pattern;
  if (!pattern) {
    return absl::FailedPreconditionError("invalid regular expression in label_replace(): " +
                                         call.text(4));
  }
  const Template replacement(call.text(2), *pattern);
  Captures captures(replacement.captures_needed());
  std::string buffer;
  const auto replace = [&](const Labels& labels) -> std::optional<std::string_view> {
    if (!pattern->Match(labels.Get(call.text(3)), {captures.data(), captures.size()})) {
      return std::nullopt;
    }
    return replacement.Expand(captures, buffer);
  };
  return SetLabel(call, replace, sink);
}

absl::Status LabelJoin(const Invocation& call, Sink sink) {
  constexpr size_t kFirstSource = 3;
  const size_t count = call.argument_count();
  for (size_t i = kFirstSource; i < count; ++i) {
    GAPLESS_RETURN_IF_ERROR(CheckLabelName(call, i, "source"));
  }
  std::string joined;
  const auto join = [&](const Labels& labels) -> std::optional<std::string_view> {
    joined.clear();
    for (size_t i = kFirstSource; i < count && joined.size() <= kMaxAnswerLabelBytes; ++i) {
      if (i > kFirstSource) joined += call.text(2);
      joined += labels.Get(call.text(i));
    }
    return joined;
  };
  return SetLabel(call, join, sink);
}

}  // namespace

std::vector<Function> VectorFunctions() {
  using enum ValueType;
  return {
      {"vector", {kScalar}, ToVector},
      {.name = "scalar", .parameters = {kVector}, .evaluate = ToScalar, .result = kScalar},
      {"absent", {kVector}, Absent},
      {"absent_over_time", {kMatrix}, Absent},
      {"sort", {kVector}, std::bind_front(Sort, Ranking{.is_falling = false}), Trait::kSorts},
      {"sort_desc", {kVector}, std::bind_front(Sort, Ranking{.is_falling = true}), Trait::kSorts},
      {kLabelReplace,
       {kVector, kString, kString, kString, kString},
       LabelReplace,
       Trait::kSetsLabel},
      {"label_join",
       {kVector, kString, kString, kString},
       LabelJoin,
       Trait::kSetsLabel,
       Arity::kLastRepeats},
  };
}

}  // namespace gapless::promql
