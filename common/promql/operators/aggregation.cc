#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <type_traits>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/groups.h"
#include "common/promql/histogram/algebra.h"
#include "common/promql/number_text.h"
#include "common/promql/operators/operators.h"
#include "common/promql/quantile.h"
#include "common/promql/ranking.h"
#include "common/promql/statistics.h"

// Each series is added to its group as it comes, and is then dropped.
namespace gapless::promql {
namespace {

// A group of an aggregation that has a statistic of the floats at each step.
template <typename Statistic>
class StatisticGroup {
 public:
  explicit StatisticGroup(Budget& budget) : floats_(budget), histograms_(budget), lease_(budget) {}

  void Add(const Series& series, Notes& notes) {
    floats_.Cover(series.floats.begin_step(), series.floats.end_step());
    for (const size_t step : series.floats.steps()) {
      const Number number = series.floats[step];
      if (!number) continue;
      floats_[step].statistic.Add(*number);
      floats_[step].is_used = true;
    }
    for (const size_t step : series.histograms.steps()) {
      if (const auto* histogram = series.HistogramAt(step)) AddHistogram(step, *histogram, notes);
    }
  }

  void WriteTo(Series& result, Notes& notes) const {
    result.floats.Cover(floats_.begin_step(), floats_.end_step());
    for (const size_t step : floats_.steps()) {
      if (floats_[step].is_used) result.floats[step] = floats_[step].statistic.result();
    }
    for (const size_t step : histograms_.steps()) {
      const HistogramSum* sum = histograms_[step].get();
      if (sum == nullptr) continue;
      if (result.Has(step)) {
        notes.Add(Note::kMixedTypesInAggregation);
        result.Clear(step);
      } else if (auto histogram = kIsSum ? sum->Total(notes) : sum->Average(notes)) {
        result.histograms.At(step) = lease_.budget().Keep(*std::move(histogram));
      }
    }
  }

 private:
  static constexpr bool kIsSum = std::is_same_v<Statistic, Sum>;

  struct Cell {
    Statistic statistic;
    bool is_used = false;
  };

  void AddHistogram(size_t step, const FloatHistogram& histogram, Notes& notes) {
    if (!kIsSum && !std::is_same_v<Statistic, Mean>) {
      return notes.Add(Note::kHistogramsIgnoredInAggregation);
    }
    std::unique_ptr<HistogramSum>& sum = histograms_.At(step);
    const size_t old_bytes = sum ? sum->bytes() : 0;
    if (!sum) sum = std::make_unique<HistogramSum>();
    sum->Add(histogram, notes);
    lease_.Add(sum->bytes() - old_bytes);
  }

  StepArray<Cell> floats_;
  StepArray<std::unique_ptr<HistogramSum>> histograms_;
  Lease lease_;
};

void CountAt(size_t step, Series& counts) {
  Number& count = counts.floats.At(step);
  count = count ? *count + 1 : 1;
}

void NoteHistograms(const Series& series, Notes& notes) {
  if (std::ranges::any_of(series.histograms.steps(),
                          [&](size_t step) { return series.HistogramAt(step) != nullptr; })) {
    notes.Add(Note::kHistogramsIgnoredInAggregation);
  }
}

class Aggregating {
 public:
  Aggregating(Evaluation& evaluation, const Expression& expression, const Steps& steps, Sink sink)
      : evaluation_(evaluation),
        budget_(evaluation.budget()),
        expression_(expression),
        grouping_(expression.As<Aggregation>()->grouping),
        steps_(steps),
        sink_(sink) {}

  template <typename Statistic>
  absl::Status ByStatistic() {
    using Group = StatisticGroup<Statistic>;
    return Fold<Group>(&Group::Add, &Group::WriteTo);
  }

  absl::Status Count(bool only_presence) {
    return Fold<Series>(
        [&](Series& counts, const Series& series, Notes& /*notes*/) {
          counts.floats.Cover(series.begin_step(), series.end_step());
          for (const size_t step : series.steps()) {
            if (series.Has(step) && !(only_presence && counts.floats[step])) CountAt(step, counts);
          }
        },
        [](Series& counts, Series& result, Notes& /*notes*/) {
          result.floats = std::move(counts.floats);
        });
  }

  absl::Status Quantile() {
    GAPLESS_ASSIGN_OR_RETURN(const Scalars quantiles, EvaluateParameter());
    evaluation_.annotations().CheckQuantiles(quantiles, expression_.arguments[0]);
    using Group = StepArray<std::vector<double>>;
    Lease lease(budget_);
    return Fold<Group>(
        [&](Group& values, const Series& series, Notes& notes) {
          NoteHistograms(series, notes);
          values.Cover(series.floats.begin_step(), series.floats.end_step());
          lease.Add(2 * series.floats.steps().size() * sizeof(double));
          for (const size_t step : series.floats.steps()) {
            if (const Number number = series.floats[step]) values[step].push_back(*number);
          }
        },
        [&](Group& values, Series& result, Notes& /*notes*/) {
          for (const size_t step : values.steps()) {
            if (!values[step].empty())
              result.Put(step, {QuantileOf(*quantiles[step], values[step])});
          }
        });
  }

  absl::Status CountValues() {
    const std::string& name = *expression_.arguments[0].As<std::string>();
    if (!IsValidLabelName(name)) {
      return absl::FailedPreconditionError("invalid label name " + Quoted(name));
    }
    const bool keeps_value =
        !grouping_.is_without || (!grouping_.Names(name) && name != kNameLabel);
    Groups<Series> groups(budget_);
    const auto count = [&](const Series& series) -> absl::Status {
      const Labels key = grouping_.KeyOf(series.labels);
      for (const size_t step : series.steps()) {
        const Value value = series.At(step);
        if (!value) continue;
        const std::string text =
            value.number ? PlainText(*value.number) : value.histogram->ToText();
        GAPLESS_ASSIGN_OR_RETURN(const Labels labels, WithCheckedLabel(key, {name, text}));
        evaluation_.Meet(labels);
        CountAt(step, groups.Find(keeps_value ? labels : key));
        GAPLESS_RETURN_IF_ERROR(budget_.Check());
      }
      return absl::OkStatus();
    };
    GAPLESS_RETURN_IF_ERROR(EvaluateInput(count));
    return Give(groups);
  }

  absl::Status Top(Ranking ranking) {
    GAPLESS_ASSIGN_OR_RETURN(const Scalars sizes, EvaluateParameter());
    GAPLESS_RETURN_IF_ERROR(CheckSizes(sizes));
    // At each step, a heap of the best so far, with the worst of them on top.
    using Group = StepArray<std::vector<Ranked>>;
    Groups<Group> groups(budget_);
    Lease lease(budget_);
    std::deque<Labels> names;
    GAPLESS_RETURN_IF_ERROR(Gather(groups, [&](Group& best, const Series& series, Notes& notes) {
      if (*sizes[series.begin_step()] >= 1) NoteHistograms(series, notes);
      const Labels& labels = names.emplace_back(series.labels);
      lease.AddEntry(labels);
      best.Cover(series.floats.begin_step(), series.floats.end_step());
      for (const size_t step : series.floats.steps()) {
        if (!series.floats[step]) continue;
        const Ranked candidate{*series.floats[step], &labels};
        std::vector<Ranked>& heap = best[step];
        if (static_cast<double>(heap.size() + 1) <= *sizes[step]) {
          heap.push_back(candidate);
          lease.Add(2 * sizeof(Ranked));
        } else if (!heap.empty() && ranking(candidate, heap.front())) {
          std::ranges::pop_heap(heap, ranking);
          heap.back() = candidate;
        } else {
          continue;
        }
        std::ranges::push_heap(heap, ranking);
      }
    }));
    return groups.Drain([&](const Labels& /*key*/, Group best) { return GiveBest(best, ranking); });
  }

 private:
  absl::StatusOr<Scalars> EvaluateParameter() {
    return evaluation_.EvaluateScalar(expression_.arguments[0], steps_);
  }
  absl::Status EvaluateInput(Sink sink) {
    return evaluation_.Evaluate(expression_.arguments.back(), steps_, sink);
  }

  // Calls `add(group, series, notes)` for each series.
  template <typename Group, typename Add>
  absl::Status Gather(Groups<Group>& groups, Add add) {
    return EvaluateInput([&](const Series& series) {
      Notes notes;
      std::invoke(add, groups.Find(grouping_.KeyOf(series.labels)), series, notes);
      evaluation_.annotations().Add(notes, expression_, series.labels);
      return absl::OkStatus();
    });
  }

  // Likewise, and then `write(group, result, notes)` for each group.
  template <typename Group, typename Add, typename Write>
  absl::Status Fold(Add add, Write write) {
    Groups<Group> groups(budget_);
    GAPLESS_RETURN_IF_ERROR(Gather(groups, add));
    return groups.Drain([&](Labels labels, Group group) {
      Series result(std::move(labels), budget_);
      Notes notes;
      std::invoke(write, group, result, notes);
      evaluation_.annotations().Add(notes, expression_);
      return sink_(std::move(result));
    });
  }

  static absl::Status CheckSizes(const Scalars& sizes) {
    const auto all = sizes.steps();
    if (std::ranges::all_of(all, [&](size_t step) { return *sizes[step] < 1; })) {
      return absl::OkStatus();
    }
    for (const size_t step : all) {
      const double size = *sizes[step];
      if (std::isnan(size)) return absl::FailedPreconditionError("Parameter value is NaN");
      if (std::abs(size) >= 0x1p63) {
        return absl::FailedPreconditionError(absl::StrCat(
            "Scalar value ", ShortText(size), size < 0 ? " underflows" : " overflows", " int64"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status GiveBest(StepArray<std::vector<Ranked>>& best, Ranking ranking) {
    Groups<Series> chosen(budget_);
    for (const size_t step : best.steps()) {
      std::ranges::sort_heap(best[step], ranking);
      for (const auto& [value, labels] : best[step]) chosen.Find(*labels).Put(step, {value});
      GAPLESS_RETURN_IF_ERROR(budget_.Check());
    }
    return Give(chosen);
  }

  absl::Status Give(Groups<Series>& groups) {
    return groups.Drain([&](Labels labels, Series series) {
      series.labels = std::move(labels);
      return sink_(std::move(series));
    });
  }

  Evaluation& evaluation_;
  Budget& budget_;
  const Expression& expression_;
  const Grouping& grouping_;
  const Steps& steps_;
  Sink sink_;
};

}  // namespace

absl::Status Aggregate(Evaluation& evaluation, const Expression& expression, const Steps& steps,
                       Sink sink) {
  Aggregating aggregating(evaluation, expression, steps, sink);
  switch (expression.As<Aggregation>()->aggregator) {
    case Aggregator::kSum:
      return aggregating.ByStatistic<Sum>();
    case Aggregator::kAvg:
      return aggregating.ByStatistic<Mean>();
    case Aggregator::kMin:
      return aggregating.ByStatistic<Minimum>();
    case Aggregator::kMax:
      return aggregating.ByStatistic<Maximum>();
    case Aggregator::kStddev:
      return aggregating.ByStatistic<Deviation>();
    case Aggregator::kStdvar:
      return aggregating.ByStatistic<Variance>();
    case Aggregator::kCount:
      return aggregating.Count(/*only_presence=*/false);
    case Aggregator::kGroup:
      return aggregating.Count(/*only_presence=*/true);
    case Aggregator::kQuantile:
      return aggregating.Quantile();
    case Aggregator::kTopk:
      return aggregating.Top({.is_falling = true});
    case Aggregator::kBottomk:
      return aggregating.Top({.is_falling = false});
    case Aggregator::kCountValues:
      return aggregating.CountValues();
  }
  return absl::OkStatus();
}

}  // namespace gapless::promql
