#include <algorithm>
#include <cmath>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/functions/function.h"
#include "common/promql/groups.h"
#include "common/promql/histogram/classic.h"
#include "common/promql/histogram/estimates.h"
#include "common/promql/number_text.h"

namespace gapless::promql {
namespace {

constexpr std::string_view kBoundLabel = "le";

// Of native histograms alone.
Function OfHistograms(std::string_view name, double (*calculate)(const FloatHistogram&),
                      Trait trait) {
  const auto change = [calculate](Series& series) {
    Series result(std::move(series.labels), series.floats.budget());
    for (const size_t step : series.histograms.steps()) {
      if (const auto* histogram = series.HistogramAt(step))
        result.Put(step, {calculate(*histogram)});
    }
    series = std::move(result);
  };
  const auto evaluate = [change](const Invocation& call, Sink sink) {
    return call.evaluation.Map(call.argument(0), call.steps, change, sink);
  };
  return {name, {ValueType::kVector}, evaluate, trait};
}

// The series that have the same labels, but for the bound of a classic bucket.
struct Family {
  struct Bucket {
    double bound = 0;
    StepArray<Number> counts;
  };

  explicit Family(Budget& budget) : native(budget) {}

  std::vector<Bucket> classic;
  // Native histograms are estimated as they come, and leave their result.
  StepArray<Number> native;
};

// One function, for both forms of a histogram.
struct Estimator {
  absl::FunctionRef<double(const FloatHistogram&, size_t step, Notes&)> of_native;
  absl::FunctionRef<double(ClassicHistogram&, size_t step, Notes&)> of_classic;
};

void AddToFamily(const Invocation& call, const Estimator& estimator, Series series,
                 Groups<Family>& families) {
  const Expression& input = call.expression.arguments.back();
  Notes notes;
  Family* own = nullptr;
  for (const size_t step : series.histograms.steps()) {
    const FloatHistogram* histogram = series.HistogramAt(step);
    if (histogram == nullptr) continue;
    if (own == nullptr) own = &families.Find(series.labels);
    own->native.At(step) = estimator.of_native(*histogram, step, notes);
  }
  call.evaluation.annotations().Add(notes, input, series.labels);

  series.ClearHistograms();
  if (series.empty()) return;
  const std::string_view text = series.labels.Get(kBoundLabel);
  if (const auto bound = ParseNumber(text); bound && !std::isnan(*bound)) {
    families.Find(series.labels.With({kBoundLabel}))
        .classic.push_back({*bound, std::move(series.floats)});
    return;
  }
  const std::string_view name = series.labels.Get(kNameLabel);
  call.evaluation.annotations().Warn(
      absl::StrCat("bucket label \"le\" is missing or has a malformed value of ", Quoted(text),
                   name.empty() ? "" : " for metric name " + Quoted(name)),
      input);
}

Series EstimateFamily(const Estimator& estimator, Labels labels, Family family, Notes& notes) {
  Series result(std::move(labels), family.native.budget());
  result.floats = std::move(family.native);
  std::ranges::sort(family.classic, {}, &Family::Bucket::bound);
  for (const auto& [bound, counts] : family.classic) {
    result.floats.Cover(counts.begin_step(), counts.end_step());
  }
  ClassicHistogram histogram;
  for (const size_t step : result.floats.steps()) {
    histogram.Clear();
    for (const auto& [bound, counts] : family.classic) {
      if (counts.Covers(step) && counts[step]) histogram.Add(bound, *counts[step]);
    }
    if (histogram.empty()) continue;
    Number& value = result.floats[step];
    if (value) notes.Add(Note::kMixedClassicAndNative);
    value = value ? Number() : estimator.of_classic(histogram, step, notes);
  }
  return result;
}

absl::Status Estimate(const Invocation& call, const Estimator& estimator, Sink sink) {
  const Expression& input = call.expression.arguments.back();
  Groups<Family> families(call.evaluation.budget());
  GAPLESS_RETURN_IF_ERROR(call.evaluation.Evaluate(input, call.steps, [&](Series series) {
    AddToFamily(call, estimator, std::move(series), families);
    return absl::OkStatus();
  }));
  const auto produce = [&](Sink estimated) {
    return families.Drain([&](Labels labels, Family family) {
      Notes notes;
      Series result = EstimateFamily(estimator, std::move(labels), std::move(family), notes);
      call.evaluation.annotations().Add(notes, input, result.labels);
      return estimated(std::move(result));
    });
  };
  return call.evaluation.DropNames(input, produce, sink);
}

absl::Status HistogramQuantile(const Invocation& call, Sink sink) {
  GAPLESS_ASSIGN_OR_RETURN(const Scalars quantiles, call.EvaluateScalar(0));
  call.evaluation.annotations().CheckQuantiles(quantiles, call.argument(0));
  return Estimate(call,
                  {[&](const FloatHistogram& histogram, size_t step, Notes& notes) {
                     return QuantileOf(*quantiles[step], histogram, notes);
                   },
                   [&](ClassicHistogram& histogram, size_t step, Notes& notes) {
                     return histogram.Quantile(*quantiles[step], notes);
                   }},
                  sink);
}

absl::Status HistogramFraction(const Invocation& call, Sink sink) {
  GAPLESS_ASSIGN_OR_RETURN(const Scalars lower, call.EvaluateScalar(0));
  GAPLESS_ASSIGN_OR_RETURN(const Scalars upper, call.EvaluateScalar(1));
  return Estimate(call,
                  {[&](const FloatHistogram& histogram, size_t step, Notes& notes) {
                     return FractionOf(*lower[step], *upper[step], histogram, notes);
                   },
                   [&](ClassicHistogram& histogram, size_t step, Notes& /*notes*/) {
                     return histogram.Fraction(*lower[step], *upper[step]);
                   }},
                  sink);
}

}  // namespace

std::vector<Function> HistogramFunctions() {
  using enum ValueType;
  using enum Trait;
  using Of = const FloatHistogram&;
  return {
      OfHistograms(
          "histogram_count", [](Of h) { return h.count; }, kReadsTotals),
      OfHistograms(
          "histogram_sum", [](Of h) { return h.sum; }, kReadsTotals),
      OfHistograms(
          "histogram_avg", [](Of h) { return h.sum / h.count; }, kReadsTotals),
      OfHistograms("histogram_stdvar", VarianceOf, kReadsBuckets),
      OfHistograms(
          "histogram_stddev", [](Of h) { return std::sqrt(VarianceOf(h)); }, kReadsBuckets),
      {"histogram_quantile", {kScalar, kVector}, HistogramQuantile, kReadsBuckets},
      {"histogram_fraction", {kScalar, kScalar, kVector}, HistogramFraction, kReadsBuckets},
  };
}

}  // namespace gapless::promql
