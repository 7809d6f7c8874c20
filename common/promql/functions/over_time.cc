#include <optional>
#include <type_traits>

#include "common/base/status.h"
#include "common/promql/functions/function.h"
#include "common/promql/histogram/algebra.h"
#include "common/promql/quantile.h"
#include "common/promql/ranges.h"
#include "common/promql/statistics.h"

// Statistics of the samples in a window.
namespace gapless::promql {
namespace {

// For a function that passes over histograms.
bool HasFloats(const Window& window, Notes& notes) {
  if (window.floats.empty()) return false;
  if (!window.histograms.empty()) notes.Add(Note::kHistogramsIgnoredInRange);
  return true;
}

template <typename Statistic>
Value OfFloatsInWindow(const Window& window, Notes& notes) {
  if (!HasFloats(window, notes)) return {};
  Statistic statistic;
  for (const Point& point : window.floats) statistic.Add(ValueOf(point));
  return {statistic.result()};
}

// For Sum and Mean, which histograms have too.
template <typename Statistic>
Value OfAllInWindow(const Window& window, Notes& notes) {
  if (window.histograms.empty()) return OfFloatsInWindow<Statistic>(window, notes);
  if (!window.floats.empty()) {
    notes.Add(Note::kMixedTypes);
    return {};
  }
  HistogramSum sum;
  for (const HistogramPoint& point : window.histograms) sum.Add(*point.histogram, notes);
  std::optional<FloatHistogram> result =
      std::is_same_v<Statistic, Sum> ? sum.Total(notes) : sum.Average(notes);
  return result ? Value{.histogram = window.budget->Keep(*std::move(result))} : Value();
}

Value CountInWindow(const Window& window, Notes& /*notes*/) {
  return {static_cast<double>(window.size())};
}

Value Presence(const Window& /*window*/, Notes& /*notes*/) { return {1.0}; }

Value EarliestValue(const Window& window, Notes& /*notes*/) {
  const auto& floats = window.floats;
  const auto& histograms = window.histograms;
  if (histograms.empty() || (!floats.empty() && floats.front().time < histograms.front().time)) {
    return {ValueOf(floats.front())};
  }
  return {.histogram = histograms.front().histogram};
}

Value QuantileInWindow(const Window& window, Notes& notes) {
  if (!HasFloats(window, notes)) return {};
  std::vector<double> values(window.floats.size());
  std::ranges::transform(window.floats, values.begin(), ValueOf);
  return {QuantileOf(window.parameter, values)};
}

absl::Status QuantileOverTime(const Invocation& call, Sink sink) {
  GAPLESS_ASSIGN_OR_RETURN(const Scalars quantiles, call.EvaluateScalar(0));
  bool has_result = false;
  GAPLESS_RETURN_IF_ERROR(MapWindows(call, 1, {QuantileInWindow, &quantiles}, [&](Series series) {
    has_result |= !series.empty();
    return sink(std::move(series));
  }));
  if (has_result) call.evaluation.annotations().CheckQuantiles(quantiles, call.argument(0));
  return absl::OkStatus();
}

// It gives one of the samples, which is still of its metric, and so keeps the name.
Function PickingFromWindows(std::string_view name, Reduction reduction) {
  return {name, {ValueType::kMatrix}, [reduction](const Invocation& call, Sink sink) {
            return ReduceWindows(call.evaluation, call.argument(0), call.steps, reduction, sink);
          }};
}

}  // namespace

std::vector<Function> OverTimeFunctions() {
  return {
      OfWindows("sum_over_time", {OfAllInWindow<Sum>}),
      OfWindows("avg_over_time", {OfAllInWindow<Mean>}),
      OfWindows("min_over_time", {OfFloatsInWindow<Minimum>}),
      OfWindows("max_over_time", {OfFloatsInWindow<Maximum>}),
      OfWindows("stdvar_over_time", {OfFloatsInWindow<Variance>}),
      OfWindows("stddev_over_time", {OfFloatsInWindow<Deviation>}),
      OfWindows("count_over_time", {CountInWindow}),
      OfWindows("present_over_time", {Presence}),
      PickingFromWindows("first_over_time", {EarliestValue}),
      PickingFromWindows("last_over_time", {LatestValue}),
      {"quantile_over_time", {ValueType::kScalar, ValueType::kMatrix}, QuantileOverTime},
  };
}

}  // namespace gapless::promql
