#include "common/promql/functions/function.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/promql/ranges.h"

namespace gapless::promql {
namespace {

// With the aggregations that are.
constexpr auto kExperimentalFunctions = std::to_array<std::string_view>(
    {"double_exponential_smoothing", "end", "histogram_quantiles", "info", "limit_ratio", "limitk",
     "mad_over_time", "max_of", "min_of", "range", "sort_by_label", "sort_by_label_desc", "start",
     "start_timestamp", "step", "ts_of_first_over_time", "ts_of_last_over_time",
     "ts_of_max_over_time", "ts_of_min_over_time"});

std::map<std::string_view, Function> AllFunctions() {
  std::map<std::string_view, Function> all;
  for (const auto list : {MathFunctions, TimeFunctions, VectorFunctions, HistogramFunctions,
                          RateFunctions, OverTimeFunctions}) {
    for (const Function& function : list()) all.emplace(function.name, function);
  }
  return all;
}

}  // namespace

const Function* FindFunction(std::string_view name) {
  static const auto& functions = *new auto(AllFunctions());
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : &found->second;
}

bool IsExperimentalFunction(std::string_view name) {
  return std::ranges::count(kExperimentalFunctions, name) != 0;
}

absl::Status MapFloats(const Invocation& call,
                       absl::FunctionRef<Number(double value, size_t step)> change, Sink sink) {
  const auto change_series = [&](Series& series) {
    series.ClearHistograms();
    for (const size_t step : series.floats.steps()) {
      if (Number& number = series.floats[step]) number = change(*number, step);
    }
  };
  return call.evaluation.Map(call.argument(0), call.steps, change_series, sink);
}

absl::Status MapWindows(const Invocation& call, size_t argument, const Reduction& reduction,
                        Sink sink) {
  const Expression& input = call.argument(argument);
  const auto produce = [&](Sink reduced) {
    return ReduceWindows(call.evaluation, input, call.steps, reduction, reduced);
  };
  return call.evaluation.DropNames(input, produce, sink);
}

Function OfWindows(std::string_view name, Reduction reduction) {
  return {name, {ValueType::kMatrix}, [reduction](const Invocation& call, Sink sink) {
            return MapWindows(call, 0, reduction, sink);
          }};
}

}  // namespace gapless::promql
