#include "tests/bench/tool/data_set.h"

#include <cmath>
#include <random>

#include "child-svc/input/series_text.h"
#include "common/base/status.h"
#include "tests/bench/tool/pods.h"

namespace gapless {
namespace {

void KeepFirst(size_t rows, Trace& trace) {
  GAPLESS_CHECK(rows <= trace.times.size());
  trace.times.resize(rows);
  for (Trace::Series& series : trace.series) series.values.resize(rows);
}

// Random walks with three decimals, in which hardly a value repeats the last.
void MakeNoisy(Trace& trace) {
  std::mt19937_64 random(trace.samples());
  std::normal_distribution<double> step(0, 1000);
  for (Trace::Series& series : trace.series) {
    double level = 0;
    // Adding zero turns a negative zero into a plain one.
    for (uint64_t& bits : series.values) bits = ToBits(std::round(level += step(random)) / 1e3 + 0);
  }
}

Trace Unshifted(const DataSet& data) {
  if (data.kind == "trace") {
    Trace trace = RecordedTrace();
    KeepFirst(data.rows, trace);
    return trace;
  }
  // Values that are replaced need not be made for each second.
  const bool is_noisy = data.kind == "noisy" || data.kind == "chart";
  const size_t interval = is_noisy ? 1 : data.interval_seconds;
  Trace trace = MakeBacklog(data.series, data.rows, interval);
  for (size_t row = 0; row < data.rows; ++row) {
    trace.times[row] = trace.times[0] + std::chrono::seconds(row * data.interval_seconds);
  }
  if (data.kind == "churn") return WithChurn(trace);
  if (is_noisy) MakeNoisy(trace);
  for (size_t i = 0; data.kind == "chart" && i < trace.series.size(); ++i) {
    trace.series[i].name = absl::StrCat(R"(reading{job="sensors",sensor=")", i, "\"}");
  }
  for (size_t i = 0; data.kind == "charts" && i < trace.series.size(); ++i) {
    trace.series[i].name = absl::StrCat("chart_", i, "{job=\"wide\"}");
    trace.series[i].ref = {static_cast<PartId>(i)};
  }
  return trace;
}

}  // namespace

Trace Generate(const DataSet& data) {
  Trace trace = Unshifted(data);
  const Time first = trace.times.front();
  for (Time& time : trace.times) time = first + (time - first) / data.squeeze;
  if (data.end_millis != 0) {
    const Millis shift = FromUnixMillis(data.end_millis) - trace.times.back();
    for (Time& time : trace.times) time += shift;
  }
  if (data.first_rows != 0) KeepFirst(data.first_rows, trace);
  return trace;
}

Labels ParseLabels(std::string_view series) {
  child::SeriesParser parser;
  GAPLESS_CHECK(parser.Parse(series).ok());
  return Labels::From(parser.labels()).value();
}

std::vector<SeriesName> NamesOf(const Trace& trace) {
  std::vector<SeriesName> names;
  child::SeriesParser parser;
  for (const Trace::Series& series : trace.series) {
    GAPLESS_CHECK(parser.Parse(series.name).ok());
    names.push_back(SeriesName::From(parser.labels(), "").value());
  }
  return names;
}

std::vector<WriteBatch::Entry> EntriesOf(const Trace& trace, size_t row) {
  std::vector<WriteBatch::Entry> entries;
  entries.reserve(trace.series.size());
  for (uint32_t i = 0; i < trace.series.size(); ++i) {
    entries.push_back({i, {trace.times[row], trace.series[i].values[row]}});
  }
  return entries;
}

}  // namespace gapless
