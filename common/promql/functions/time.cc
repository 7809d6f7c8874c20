#include <cmath>

#include "absl/time/civil_time.h"
#include "common/promql/functions/function.h"

namespace gapless::promql {
namespace {

double SecondsSinceEpoch(Time time) { return ToSeconds(time.time_since_epoch()); }

// A part of the date in UTC, of each value or else of the step's time.
Function OfDates(std::string_view name, int64_t (*part_of)(absl::CivilSecond)) {
  const auto part = [part_of](double seconds, size_t /*step*/) {
    if (!(std::abs(seconds) < 0x1p62)) return kNan;
    return static_cast<double>(part_of(absl::CivilSecond() + static_cast<int64_t>(seconds)));
  };
  const auto evaluate = [part](const Invocation& call, Sink sink) {
    if (call.argument_count() != 0) return MapFloats(call, part, sink);
    return sink(call.evaluation.Tabulate(call.steps, [&](size_t step) {
      return part(SecondsSinceEpoch(call.steps.At(step)), step);
    }));
  };
  return {name, {ValueType::kVector}, evaluate, Trait::kReadsTime, Arity::kLastIsOptional};
}

int64_t DaysInMonth(absl::CivilSecond date) {
  return (absl::CivilDay(absl::CivilMonth(date) + 1) - 1).day();
}

// From 0 for Sunday.
int64_t DayOfWeek(absl::CivilSecond date) {
  return (static_cast<int64_t>(absl::GetWeekday(date)) + 1) % 7;
}

absl::Status StepTime(const Invocation& call, Sink sink) {
  return sink(call.evaluation.Tabulate(
      call.steps, [&](size_t step) { return SecondsSinceEpoch(call.steps.At(step)); }));
}

Value LatestTime(const Window& window, Notes& /*notes*/) {
  if (window.ends_in_histogram()) return {SecondsSinceEpoch(window.histograms.back().time)};
  const Point& last = window.floats.back();
  return last.bits == kStaleMarkerBits ? Value() : Value{SecondsSinceEpoch(last.time)};
}

// Only a selector's samples have times of their own. All else is made at the step.
absl::Status Timestamp(const Invocation& call, Sink sink) {
  if (call.argument(0).As<Selection>() != nullptr) return MapWindows(call, 0, {LatestTime}, sink);
  const auto stamp = [&](Series& series) {
    for (const size_t step : series.steps()) {
      if (series.Has(step)) series.floats.At(step) = SecondsSinceEpoch(call.steps.At(step));
    }
    series.ClearHistograms();
  };
  return call.evaluation.Map(call.argument(0), call.steps, stamp, sink);
}

}  // namespace

std::vector<Function> TimeFunctions() {
  using Date = absl::CivilSecond;
  return {
      OfDates("minute", [](Date date) -> int64_t { return date.minute(); }),
      OfDates("hour", [](Date date) -> int64_t { return date.hour(); }),
      OfDates("day_of_week", DayOfWeek),
      OfDates("day_of_month", [](Date date) -> int64_t { return date.day(); }),
      OfDates("day_of_year", [](Date date) -> int64_t { return absl::GetYearDay(date); }),
      OfDates("days_in_month", DaysInMonth),
      OfDates("month", [](Date date) -> int64_t { return date.month(); }),
      OfDates("year", [](Date date) -> int64_t { return date.year(); }),
      {"time", {}, StepTime, Trait::kReadsTime, Arity::kExact, ValueType::kScalar},
      {"timestamp", {ValueType::kVector}, Timestamp, Trait::kReadsTime},
  };
}

}  // namespace gapless::promql
