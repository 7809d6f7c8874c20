#include "common/promql/ranges.h"

#include <algorithm>
#include <span>

#include "common/base/status.h"
#include "common/promql/window_scan.h"

namespace gapless::promql {
namespace {

// The batches of one round are read side by side, and their results wait for its end. So the order
// of the series, and with it the rounding of a sum, is the same on any number of threads.
constexpr size_t kMaxValuesPerRound = 1 << 20;
constexpr size_t kMaxBatchesPerRound = 64;

Windows WindowsOf(const Expression& input, const Steps& steps, Millis lookback) {
  const Selection& selection = *input.As<Selection>();
  return {selection.shift.Apply(steps), selection.range.value_or(lookback), input.needs_values};
}

Windows WindowsOf(const Subquery& subquery, const Steps& steps) {
  return {subquery.shift.Apply(steps), subquery.range};
}

// The multiples of a subquery's step that lie in `range`.
absl::StatusOr<Steps> StepsOf(const Subquery& subquery, TimeRange range) {
  const auto steps_until = [&](Time time) {
    const Millis since_epoch = time.time_since_epoch();
    return since_epoch / subquery.step - (since_epoch % subquery.step < Millis(0) ? 1 : 0);
  };
  const int64_t first = steps_until(range.after) + 1;
  const auto count = static_cast<size_t>(steps_until(range.before) + 1 - first);
  if (count > kMaxSubquerySteps) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a subquery has ", count, " steps, and the limit is ", kMaxSubquerySteps));
  }
  return Steps{Time(subquery.step * first), subquery.step, count};
}

// How many of the batches the next round takes: at least two, to keep two cores at work.
size_t SizeOfRound(std::span<const Batch> batches, size_t steps) {
  size_t count = 0;
  for (size_t values = 0; count < std::min(batches.size(), kMaxBatchesPerRound); ++count) {
    values += batches[count].series.size() * steps;
    if (values > kMaxValuesPerRound && count >= 2) break;
  }
  return count;
}

absl::StatusOr<std::vector<WindowScan>> ScanBatch(Batch batch, const WindowScan::Plan& plan,
                                                  Budget& budget) {
  GAPLESS_RETURN_IF_ERROR(budget.Check());
  std::vector<WindowScan> scans;
  scans.reserve(batch.series.size());
  for (Labels& labels : batch.series) scans.emplace_back(plan, std::move(labels), budget);
  GAPLESS_RETURN_IF_ERROR(
      batch.read([&](size_t series, const Column& column) { return scans[series].Add(column); }));
  for (WindowScan& scan : scans) GAPLESS_RETURN_IF_ERROR(scan.Finish());
  return scans;
}

absl::Status Deliver(Evaluation& evaluation, const Expression& input, WindowScan& scan, Sink sink) {
  evaluation.annotations().Add(scan.notes(), input, scan.result().labels);
  return sink(std::move(scan.result()));
}

absl::Status ReduceSelection(Evaluation& evaluation, const Expression& input, const Steps& steps,
                             const Reduction& reduction, Sink sink) {
  const Selection& selection = *input.As<Selection>();
  const WindowScan::Plan plan{
      steps,
      WindowsOf(input, steps, evaluation.lookback()),
      reduction,
      {.keeps_stale_markers = !selection.range, .shows_resets = input.shows_resets}};
  Lease lease(evaluation.budget());
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Batch> batches,
                           evaluation.Select(selection.selector, plan.windows, lease));
  for (std::span<Batch> rest = batches; !rest.empty();) {
    std::vector<absl::StatusOr<std::vector<WindowScan>>> round(SizeOfRound(rest, steps.count));
    evaluation.parallel_for()(round.size(), [&](size_t i) {
      round[i] = ScanBatch(std::move(rest[i]), plan, evaluation.budget());
    });
    rest = rest.subspan(round.size());
    for (auto& scans : round) {
      GAPLESS_RETURN_IF_ERROR(scans.status());
      for (WindowScan& scan : *scans)
        GAPLESS_RETURN_IF_ERROR(Deliver(evaluation, input, scan, sink));
    }
  }
  return absl::OkStatus();
}

absl::Status ReduceSubquery(Evaluation& evaluation, const Expression& input, const Steps& steps,
                            const Reduction& reduction, Sink sink) {
  const Subquery& subquery = *input.As<Subquery>();
  const WindowScan::Plan plan{steps, WindowsOf(subquery, steps), reduction};
  GAPLESS_ASSIGN_OR_RETURN(const Steps inner, StepsOf(subquery, plan.windows.hull()));
  return evaluation.Evaluate(input.arguments[0], inner, [&](Series series) {
    WindowScan scan(plan, std::move(series.labels), evaluation.budget());
    GAPLESS_RETURN_IF_ERROR(scan.Add(series, inner));
    GAPLESS_RETURN_IF_ERROR(scan.Finish());
    return Deliver(evaluation, input, scan, sink);
  });
}

absl::Status ReadBatch(Batch batch, TimeRange range, Budget& budget, RawSink sink) {
  std::vector<SampleBuffer> buffers;
  buffers.reserve(batch.series.size());
  while (buffers.size() < batch.series.size())
    buffers.emplace_back(SampleBuffer::Options{}, budget);
  GAPLESS_RETURN_IF_ERROR(batch.read([&](size_t series, const Column& column) {
    SampleBuffer& buffer = buffers[series];
    // A histogram's hint follows from the one before it, which may lie before the range.
    if (const auto before = PointsIn(column, {Time::min(), range.after}); !before.empty()) {
      buffer.Append({.points = {before.back()}, .payloads = column.payloads});
      buffer.Drop(buffer.samples().floats.size(), buffer.samples().histograms.size());
    }
    const std::span<const Point> within = PointsIn(column, range);
    buffer.Append({.points = {within.begin(), within.end()}, .payloads = column.payloads});
    return budget.Check();
  }));
  for (size_t i = 0; i < buffers.size(); ++i) {
    const SampleBuffer buffer = std::move(buffers[i]);
    if (buffer.samples().empty()) continue;
    GAPLESS_RETURN_IF_ERROR(sink(std::move(batch.series[i]), buffer.samples()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReduceWindows(Evaluation& evaluation, const Expression& input, const Steps& steps,
                           const Reduction& reduction, Sink sink) {
  const auto reduce = input.As<Selection>() != nullptr ? ReduceSelection : ReduceSubquery;
  return reduce(evaluation, input, steps, reduction, sink);
}

absl::Status ReadRange(Evaluation& evaluation, const Expression& input, Time time, RawSink sink) {
  if (const auto* subquery = input.As<Subquery>()) {
    GAPLESS_ASSIGN_OR_RETURN(const Steps inner,
                             StepsOf(*subquery, WindowsOf(*subquery, {time}).hull()));
    return evaluation.Evaluate(input.arguments[0], inner, [&](const Series& series) {
      return sink(series.labels, SamplesOf(series, inner));
    });
  }
  const Selection& selection = *input.As<Selection>();
  const Windows windows = WindowsOf(input, {time}, evaluation.lookback());
  Lease lease(evaluation.budget());
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Batch> batches,
                           evaluation.Select(selection.selector, windows, lease));
  for (Batch& batch : batches) {
    GAPLESS_RETURN_IF_ERROR(ReadBatch(std::move(batch), windows.hull(), evaluation.budget(), sink));
  }
  return absl::OkStatus();
}

Samples SamplesOf(const Series& series, const Steps& steps) {
  Samples samples;
  samples.floats.reserve(series.floats.steps().size());
  for (const size_t step : series.floats.steps()) {
    if (const Number number = series.floats[step]) {
      samples.floats.push_back({steps.At(step), ToBits(*number)});
    }
  }
  for (const size_t step : series.histograms.steps()) {
    if (const HistogramPtr& histogram = series.histograms[step]) {
      samples.histograms.push_back({steps.At(step), histogram});
    }
  }
  return samples;
}

Value LatestValue(const Window& window, Notes& /*notes*/) {
  if (window.ends_in_histogram()) return {.histogram = window.histograms.back().histogram};
  const Point& last = window.floats.back();
  return last.bits == kStaleMarkerBits ? Value() : Value{ValueOf(last)};
}

}  // namespace gapless::promql
