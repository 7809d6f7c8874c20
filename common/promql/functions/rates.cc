#include <algorithm>
#include <cmath>
#include <optional>

#include "common/base/status.h"
#include "common/promql/functions/function.h"
#include "common/promql/histogram/algebra.h"
#include "common/promql/statistics.h"

// Functions of how a series changes within a window.
namespace gapless::promql {
namespace {

enum class Nature : bool { kGauge, kCounter };
enum class Unit : bool { kTotal, kPerSecond };

// A series is taken to go on to the window's edge, unless that is further away than this many of
// its intervals. Then it is taken to end half an interval beyond its last sample.
constexpr double kIntervalsToEdge = 1.1;

// What brings the change from the first sample to the last to that of the whole window. A counter
// is not taken back to before it was zero.
template <typename T>
double Extrapolation(std::span<const T> samples, TimeRange range, Nature nature, Unit unit,
                     double first, double change) {
  const double sampled = ToSeconds(samples.back().time - samples.front().time);
  const double interval = sampled / static_cast<double>(samples.size() - 1);
  const auto reach = [&](Millis to_edge) {
    return ToSeconds(to_edge) >= interval * kIntervalsToEdge ? interval / 2 : ToSeconds(to_edge);
  };
  double before = reach(samples.front().time - range.after);
  if (nature == Nature::kCounter && change > 0 && first >= 0) {
    before = std::min(before, sampled * (first / change));
  }
  const double factor = (sampled + before + reach(range.before - samples.back().time)) / sampled;
  return unit == Unit::kPerSecond ? factor / ToSeconds(range.length()) : factor;
}

double ChangeOf(const Window& window, Nature nature) {
  const std::span<const Point> floats = window.floats;
  double change = ValueOf(floats.back()) - ValueOf(floats.front());
  if (nature == Nature::kGauge || window.is_rising) return change;
  for (size_t i = 1; i < floats.size(); ++i) {
    if (ValueOf(floats[i]) < ValueOf(floats[i - 1])) change += ValueOf(floats[i - 1]);
  }
  return change;
}

void CheckNature(const FloatHistogram& histogram, Nature nature, Notes& notes) {
  const bool is_gauge = histogram.hint == ResetHint::kGauge;
  if (is_gauge && nature == Nature::kCounter) notes.Add(Note::kNotCounter);
  if (!is_gauge && nature == Nature::kGauge) notes.Add(Note::kNotGauge);
}

// Of at least two. Nothing if they are not compatible.
std::optional<FloatHistogram> ChangeOf(std::span<const HistogramPoint> samples, Nature nature,
                                       Notes& notes) {
  const auto at = [&](size_t i) -> const FloatHistogram& { return *samples[i].histogram; };
  const size_t last = samples.size() - 1;
  const bool is_counter = nature == Nature::kCounter;
  // After a reset, nothing of the first sample counts, and so its layout does not matter.
  const bool starts_anew = is_counter && WasReset(at(0), at(1));
  FloatHistogram nothing{.schema = at(last).schema};
  for (size_t i = 0; i <= last; i += is_counter ? 1 : last) {
    CheckNature(at(i), nature, notes);
    if (i == 0 && starts_anew) continue;
    if (!AreCompatible(at(i), at(last))) {
      notes.Add(Note::kMixedSchemas);
      return std::nullopt;
    }
    nothing.schema = std::min(nothing.schema, at(i).schema);
  }
  if (starts_anew) nothing.custom_values = at(1).custom_values;
  FloatHistogram change = Minus(at(last), starts_anew ? nothing : at(0), notes);
  for (size_t i = 2; is_counter && i <= last; ++i) {
    if (WasReset(at(i - 1), at(i))) change = Plus(change, at(i - 1), notes);
  }
  change = WithSchemaUpTo(std::move(change), nothing.schema);
  change.Compact();
  return change;
}

template <Nature kNature, Unit kUnit>
Value ChangeInWindow(const Window& window, Notes& notes) {
  if (window.histograms.empty()) {
    if (window.floats.size() < 2) return {};
    const double change = ChangeOf(window, kNature);
    return {change * Extrapolation(window.floats, window.range, kNature, kUnit,
                                   ValueOf(window.floats.front()), change)};
  }
  if (!window.floats.empty()) notes.Add(Note::kMixedTypes);
  if (!window.floats.empty() || window.histograms.size() < 2) return {};
  std::optional<FloatHistogram> change = ChangeOf(window.histograms, kNature, notes);
  if (!change) return {};
  change->Multiply(Extrapolation(window.histograms, window.range, kNature, kUnit,
                                 window.histograms.front().histogram->count, change->count));
  return {.histogram = window.budget->Keep(*std::move(change))};
}

// Whether the window ends in two samples of `own`.
template <typename Own, typename Other>
bool EndsInTwoOf(std::span<const Own> own, std::span<const Other> other) {
  return own.size() >= 2 && (other.empty() || other.back().time < own.end()[-2].time);
}

// Between the last two samples: by the second for a counter, and as it is for a gauge.
template <Nature kNature>
Value LastChange(const Window& window, Notes& notes) {
  constexpr bool kIsCounter = kNature == Nature::kCounter;
  if (EndsInTwoOf(window.floats, window.histograms)) {
    const Point& before = window.floats.end()[-2];
    const Point& last = window.floats.back();
    const double change = ValueOf(last) - ValueOf(before);
    if (!kIsCounter) return {change};
    return {(ValueOf(last) < ValueOf(before) ? ValueOf(last) : change) /
            ToSeconds(last.time - before.time)};
  }
  if (!EndsInTwoOf(window.histograms, window.floats)) {
    if (window.size() >= 2) notes.Add(Note::kMixedTypes);
    return {};
  }
  const std::span<const HistogramPoint> pair = window.histograms.last(2);
  std::optional<FloatHistogram> change = ChangeOf(pair, kNature, notes);
  if (!change) return {};
  if (kIsCounter) change->Divide(ToSeconds(pair[1].time - pair[0].time));
  return {.histogram = window.budget->Keep(*std::move(change))};
}

// How many samples differ from the one before, as the two tests judge. A turn from floats to
// histograms, or back, always counts.
template <typename FloatsDiffer, typename HistogramsDiffer>
Value CountTurns(const Window& window, FloatsDiffer floats_differ,
                 HistogramsDiffer histograms_differ) {
  const auto& floats = window.floats;
  const auto& histograms = window.histograms;
  double turns = 0;
  bool was_float = false;
  for (size_t f = 0, h = 0; f + h < window.size();) {
    const bool is_float =
        h == histograms.size() || (f < floats.size() && floats[f].time < histograms[h].time);
    if (f + h > 0 &&
        (is_float != was_float ||
         (is_float ? floats_differ(ValueOf(floats[f - 1]), ValueOf(floats[f]))
                   : histograms_differ(*histograms[h - 1].histogram, *histograms[h].histogram)))) {
      ++turns;
    }
    ++(is_float ? f : h);
    was_float = is_float;
  }
  return {turns};
}

Value Resets(const Window& window, Notes& /*notes*/) {
  if (window.is_rising && window.histograms.empty()) return {0.0};
  return CountTurns(window, std::greater(), WasReset);
}

Value Changes(const Window& window, Notes& /*notes*/) {
  return CountTurns(
      window, [](double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); },
      [](const FloatHistogram& a, const FloatHistogram& b) { return !a.Equals(b); });
}

struct Line {
  double slope = 0;
  double at_origin = 0;
};

// By least squares, of the floats.
std::optional<Line> FitLine(const Window& window, Time origin, Notes& notes) {
  if (!window.floats.empty() && !window.histograms.empty()) {
    notes.Add(Note::kHistogramsIgnoredInRange);
  }
  if (window.floats.size() < 2) return std::nullopt;
  const double first = ValueOf(window.floats.front());
  if (std::ranges::all_of(window.floats, [&](const Point& p) { return ValueOf(p) == first; })) {
    return std::isinf(first) ? Line{kNan, kNan} : Line{0, first};
  }
  Sum xs;
  Sum ys;
  Sum products;
  Sum squares;
  for (const Point& point : window.floats) {
    const double x = ToSeconds(point.time - origin);
    xs.Add(x);
    ys.Add(ValueOf(point));
    products.Add(x * ValueOf(point));
    squares.Add(x * x);
  }
  const auto count = static_cast<double>(window.floats.size());
  const double slope = (products.result() - xs.result() * ys.result() / count) /
                       (squares.result() - xs.result() * xs.result() / count);
  return Line{slope, ys.result() / count - slope * xs.result() / count};
}

Value Derivative(const Window& window, Notes& notes) {
  if (window.floats.empty()) return {};
  const std::optional<Line> line = FitLine(window, window.floats.front().time, notes);
  return line ? Value{line->slope} : Value();
}

Value Prediction(const Window& window, Notes& notes) {
  const std::optional<Line> line = FitLine(window, window.step_time, notes);
  return line ? Value{line->slope * window.parameter + line->at_origin} : Value();
}

absl::Status PredictLinear(const Invocation& call, Sink sink) {
  GAPLESS_ASSIGN_OR_RETURN(const Scalars seconds, call.EvaluateScalar(1));
  return MapWindows(call, 0, {Prediction, &seconds}, sink);
}

}  // namespace

std::vector<Function> RateFunctions() {
  using enum Nature;
  using enum Unit;
  return {
      OfWindows("rate", {.reduce = ChangeInWindow<kCounter, kPerSecond>, .expects_counter = true}),
      OfWindows("increase", {.reduce = ChangeInWindow<kCounter, kTotal>, .expects_counter = true}),
      OfWindows("delta", {ChangeInWindow<kGauge, kTotal>}),
      OfWindows("irate", {LastChange<kCounter>}),
      OfWindows("idelta", {LastChange<kGauge>}),
      OfWindows("resets", {Resets}),
      OfWindows("changes", {Changes}),
      OfWindows("deriv", {Derivative}),
      {"predict_linear",
       {ValueType::kMatrix, ValueType::kScalar},
       PredictLinear,
       Trait::kReadsTime},
  };
}

}  // namespace gapless::promql
