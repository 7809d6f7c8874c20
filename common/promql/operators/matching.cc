#include <algorithm>
#include <deque>

#include "common/base/status.h"
#include "common/promql/merger.h"
#include "common/promql/operators/arithmetic.h"
#include "common/promql/operators/operators.h"

// Operators between two vectors. One side is held, and the other passes by it.
namespace gapless::promql {
namespace {

// The steps at which something holds.
using StepSet = StepArray<uint8_t>;

bool Contains(const StepSet& set, size_t step) { return set.Covers(step) && set[step] != 0; }

void AddStepsOf(const Series& series, StepSet& set) {
  set.Cover(series.begin_step(), series.end_step());
  for (const size_t step : series.steps()) set[step] |= static_cast<uint8_t>(series.Has(step));
}

// The series on the side of one that have the same matching labels. There may be several, as with
// a pod's info after an upgrade, as long as each step has only one.
struct Partners {
  explicit Partners(Budget& budget) : at(budget), matched(budget) {}

  StepArray<const Series*> at;
  Groups<StepSet> matched;  // By the labels of the result, or one for all if that is one to one.
};

class Join {
 public:
  Join(Evaluation& evaluation, const Expression& expression)
      : evaluation_(evaluation),
        expression_(expression),
        operation_(*expression.As<Operation>()),
        is_swapped_(operation_.cardinality == Cardinality::kOneToMany),
        lease_(evaluation.budget()),
        partners_(evaluation.budget()),
        clashes_(evaluation.budget()),
        results_(evaluation.budget()) {}

  absl::Status Run(const Steps& steps, Sink sink) {
    GAPLESS_RETURN_IF_ERROR(evaluation_.Evaluate(expression_.arguments[is_swapped_ ? 0 : 1], steps,
                                                 [&](Series one) { return Hold(std::move(one)); }));
    GAPLESS_RETURN_IF_ERROR(evaluation_.Evaluate(expression_.arguments[is_swapped_ ? 1 : 0], steps,
                                                 [&](const Series& many) { return Match(many); }));
    evaluation_.annotations().Add(notes_, expression_);
    return results_.Drain(sink);
  }

 private:
  struct Clash {
    const Series* first = nullptr;
    const Series* second = nullptr;
  };

  absl::Status Hold(Series series) {
    const Series& one = held_.emplace_back(std::move(series));
    lease_.AddEntry(one.labels);
    StepArray<const Series*>& at = partners_.Find(operation_.matching.KeyOf(one.labels)).at;
    at.Cover(one.begin_step(), one.end_step());
    for (const size_t step : one.steps()) {
      if (!one.Has(step)) continue;
      if (at[step] != nullptr) clashes_.At(step) = {at[step], &one};
      at[step] = &one;
    }
    return absl::OkStatus();
  }

  absl::Status Match(const Series& many) {
    // Two partners at one step are an error only if the other side has anything then.
    for (const size_t step : clashes_.steps()) {
      if (clashes_[step].first != nullptr && many.Has(step)) return ErrorOf(clashes_[step]);
    }
    Partners* partners = partners_.FindExisting(operation_.matching.KeyOf(many.labels));
    if (partners == nullptr) return absl::OkStatus();
    const size_t end = std::min(many.end_step(), partners->at.end_step());
    for (size_t step = std::max(many.begin_step(), partners->at.begin_step()); step < end;) {
      const Series* one = partners->at[step];
      const size_t begin = step++;
      if (one == nullptr) continue;
      while (step < end && (partners->at[step] == one || partners->at[step] == nullptr)) ++step;
      GAPLESS_RETURN_IF_ERROR(Combine(many, *one, begin, step, *partners));
    }
    return absl::OkStatus();
  }

  absl::Status Combine(const Series& many, const Series& one, size_t begin, size_t end,
                       Partners& partners) {
    const bool is_one_to_one = operation_.cardinality == Cardinality::kOneToOne;
    Series result(LabelsOfResult(many.labels, one.labels), evaluation_.budget());
    StepSet& matched = partners.matched.Find(is_one_to_one ? Labels() : result.labels);
    matched.Cover(begin, end);
    if (!many.floats.empty() && !one.floats.empty()) result.floats.Cover(begin, end);
    for (size_t step = begin; step < end; ++step) {
      const Value left = (is_swapped_ ? one : many).At(step);
      const Value right = (is_swapped_ ? many : one).At(step);
      if (!left || !right) continue;
      Outcome outcome = Apply(operation_, left, right, left, evaluation_.budget(), notes_);
      if (!outcome.is_defined) continue;
      if (std::exchange(matched[step], 1) != 0) {
        return absl::FailedPreconditionError(absl::StrCat(
            "multiple matches for labels: ",
            is_one_to_one ? "many-to-one matching must be explicit (group_left/group_right)"
                          : "grouping labels must ensure unique matches"));
      }
      result.Put(step, std::move(outcome.value));
    }
    return results_.Add(std::move(result));
  }

  Labels LabelsOfResult(const Labels& many, const Labels& one) const {
    Labels labels = operation_.drops_name() ? WithoutName(many) : many;
    if (operation_.cardinality == Cardinality::kOneToOne) return operation_.matching.Of(labels);
    for (const std::string& name : operation_.copied_labels) {
      labels = labels.With({name, one.Get(name)});
    }
    return labels;
  }

  absl::Status ErrorOf(const Clash& clash) const {
    return absl::FailedPreconditionError(absl::StrCat(
        "found duplicate series for the match group ",
        ToText(operation_.matching.KeyOf(clash.first->labels)), " on the ",
        is_swapped_ ? "left" : "right", " hand-side of the operation: [",
        ToText(clash.second->labels), ", ", ToText(clash.first->labels),
        "];many-to-many matching not allowed: matching labels must be unique on one side"));
  }

  Evaluation& evaluation_;
  const Expression& expression_;
  const Operation& operation_;
  const bool is_swapped_;
  Lease lease_;
  std::deque<Series> held_;
  Groups<Partners> partners_;
  StepArray<Clash> clashes_;
  Merger results_;
  Notes notes_;
};

}  // namespace

absl::Status OperateOnMatches(Evaluation& evaluation, const Expression& expression,
                              const Steps& steps, Sink sink) {
  return Join(evaluation, expression).Run(steps, sink);
}

absl::Status OperateOnSets(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                           Sink sink) {
  const Operation& operation = *expression.As<Operation>();
  const bool is_union = operation.op == Operator::kOr;
  Groups<StepSet> present(evaluation.budget());
  // A series of a union may come from the left at some steps, and from the right at others.
  Merger merger(evaluation.budget());
  const auto note = [&](Series series) {
    AddStepsOf(series, present.Find(operation.matching.KeyOf(series.labels)));
    return is_union ? merger.Add(std::move(series)) : absl::OkStatus();
  };
  const auto filter = [&](Series series) {
    const StepSet* set = present.FindExisting(operation.matching.KeyOf(series.labels));
    for (const size_t step : series.steps()) {
      const bool is_present = set != nullptr && Contains(*set, step);
      if (is_present != (operation.op == Operator::kAnd)) series.Clear(step);
    }
    return is_union ? merger.Add(std::move(series)) : sink(std::move(series));
  };
  GAPLESS_RETURN_IF_ERROR(evaluation.Evaluate(expression.arguments[is_union ? 0 : 1], steps, note));
  GAPLESS_RETURN_IF_ERROR(
      evaluation.Evaluate(expression.arguments[is_union ? 1 : 0], steps, filter));
  return merger.Drain(sink);
}

}  // namespace gapless::promql
