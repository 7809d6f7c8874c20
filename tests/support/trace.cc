#include "tests/support/trace.h"

#include <lzma.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace gapless {
namespace {

constexpr size_t kMaxTraceBytes = size_t{8} * 1024 * 1024;
constexpr size_t kPieceRows = 20;
constexpr size_t kSenders = 4;
constexpr Millis kTargetOffset{217};

std::string ReadXz(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const std::vector<uint8_t> packed(std::istreambuf_iterator<char>(file), {});
  std::string text(kMaxTraceBytes, 0);
  uint64_t memory_limit = UINT64_MAX;
  size_t read = 0;
  size_t written = 0;
  GAPLESS_CHECK(lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &read,
                                          packed.size(), reinterpret_cast<uint8_t*>(text.data()),
                                          &written, text.size()) == LZMA_OK);
  text.resize(written);
  return text;
}

// The metric's name and its job.
std::string ChartKeyOf(const std::string& series) {
  constexpr std::string_view kJob = "job=\"";
  const size_t job = series.find(kJob) + kJob.size();
  return series.substr(0, series.find('{') + 1) + series.substr(job, series.find('"', job) - job);
}

// Every heading but the first is a quoted series with labels.
std::vector<Trace::Series> ParseHeadings(absl::string_view line) {
  line = line.substr(line.find('"') + 1);
  std::vector<Trace::Series> all;
  std::map<std::string, SeriesRef> next_of_chart;
  for (const absl::string_view heading :
       absl::StrSplit(line.substr(0, line.rfind('}')), "}\",\"")) {
    const std::string name = absl::StrReplaceAll(heading, {{"\"\"", "\""}}) + "}";
    const SeriesRef first{static_cast<PartId>(next_of_chart.size())};
    SeriesRef& next = next_of_chart.try_emplace(ChartKeyOf(name), first).first->second;
    GAPLESS_CHECK(next.dimension < kMaxDimensions);
    all.push_back({name, next});
    ++next.dimension;
  }
  return all;
}

template <typename Number>
Number Parse(absl::string_view text) {
  Number number{};
  GAPLESS_CHECK(std::from_chars(text.begin(), text.end(), number).ptr == text.end());
  return number;
}

Trace Load() {
  const std::string text = ReadXz(GAPLESS_TRACE);
  const std::vector<absl::string_view> lines =
      absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  Trace trace{{}, ParseHeadings(lines.front())};
  for (size_t line = 1; line < lines.size(); ++line) {
    const std::vector<absl::string_view> cells = absl::StrSplit(lines[line], ',');
    GAPLESS_CHECK(cells.size() == trace.series.size() + 1);
    trace.times.push_back(FromUnixMillis(Parse<int64_t>(cells.front())));
    for (size_t i = 0; i < trace.series.size(); ++i) {
      const auto value = Parse<double>(cells[i + 1]);
      trace.series[i].values.push_back(std::isnan(value) ? kPlainNanBits : ToBits(value));
    }
  }
  return trace;
}

bool IsCounter(const std::vector<uint64_t>& values) {
  const auto falls = [](uint64_t a, uint64_t b) { return !(FromBits(a) <= FromBits(b)); };
  return values.front() != values.back() &&
         std::ranges::adjacent_find(values, falls) == values.end();
}

// The power of ten that makes every value whole, as far as a double can tell.
double ScaleOf(const std::vector<uint64_t>& values) {
  double scale = 1;
  const auto is_whole = [&](uint64_t bits) {
    const double scaled = FromBits(bits) * scale;
    return std::abs(scaled - std::round(scaled)) <= std::abs(scaled) * 1e-14;
  };
  while (!std::ranges::all_of(values, is_whole)) scale *= 10;
  return scale;
}

}  // namespace

std::vector<Sample> Trace::Row(size_t row) const {
  std::vector<Sample> samples;
  samples.reserve(series.size());
  for (const Series& one : series) samples.push_back({one.ref, {times[row], one.values[row]}});
  return samples;
}

std::vector<std::vector<Sample>> Trace::Batches(Arrival arrival) const {
  const bool is_split = arrival == Arrival::kShards || arrival == Arrival::kSubsets;
  const size_t pieces = is_split ? kSenders : 1;
  std::vector<std::vector<Sample>> batches(arrival == Arrival::kSeries ? series.size()
                                                                       : times.size() * pieces);
  for (size_t row = 0; row < times.size(); ++row) {
    std::mt19937_64 random(arrival == Arrival::kSubsets ? row : 0);
    std::vector<Sample> samples = Row(row);
    for (size_t i = 0; i < samples.size(); ++i) {
      const size_t sender = random() % kSenders;
      if (arrival == Arrival::kTargets) samples[i].point.time += kTargetOffset * sender;
      const size_t batch = arrival == Arrival::kSeries ? i : row * pieces + sender % pieces;
      batches[batch].push_back(samples[i]);
    }
  }
  return batches;
}

std::vector<Columns> Trace::Charts() const {
  std::vector<Columns> charts;
  for (const Series& one : series) {
    charts.resize(std::max<size_t>(charts.size(), Raw(one.ref.part) + 1));
    Column& column = charts[Raw(one.ref.part)].emplace_back(Column{one.ref.dimension});
    column.points.reserve(times.size());
    for (size_t row = 0; row < times.size(); ++row) {
      column.points.push_back({times[row], one.values[row]});
    }
  }
  return charts;
}

const Trace& RecordedTrace() {
  static const Trace trace = Load();
  return trace;
}

std::vector<uint64_t> ExtendSeries(const std::vector<uint64_t>& recorded, size_t rows,
                                   size_t interval_seconds, std::mt19937_64& random) {
  const bool is_counter = IsCounter(recorded);
  // Sums are taken in the counter's own unit, as its source takes them, so no rounding builds up.
  const double scale = is_counter ? ScaleOf(recorded) : 1;
  const auto units = [&](size_t row) { return std::round(FromBits(recorded[row]) * scale); };
  double total = units(0);
  std::vector<uint64_t> values;
  values.reserve(rows);
  for (size_t start = 0; start < rows * interval_seconds; start += kPieceRows) {
    const size_t from = 1 + random() % (recorded.size() - kPieceRows);
    while (values.size() < rows && values.size() * interval_seconds < start + kPieceRows) {
      const size_t row = from + values.size() * interval_seconds - start;
      values.push_back(is_counter ? ToBits((total + (units(row) - units(from - 1))) / scale)
                                  : recorded[row]);
    }
    if (is_counter) total += units(from + kPieceRows - 1) - units(from - 1);
  }
  return values;
}

Trace MakeBacklog(size_t series, size_t rows, size_t interval_seconds) {
  const Trace& recorded = RecordedTrace();
  const size_t charts = recorded.Charts().size();
  std::mt19937_64 random(series * rows * interval_seconds);
  Trace backlog;
  const Time start = std::chrono::floor<std::chrono::seconds>(recorded.times.front());
  for (size_t row = 0; row < rows; ++row) {
    backlog.times.push_back(start + std::chrono::seconds(row * interval_seconds));
  }
  for (size_t i = 0; i < series; ++i) {
    const size_t copy = i / recorded.series.size();
    const auto& [name, ref, values, first_row] = recorded.series[i % recorded.series.size()];
    backlog.series.push_back({absl::StrCat("copy", copy, "_", name),
                              {static_cast<PartId>(copy * charts + Raw(ref.part)), ref.dimension},
                              ExtendSeries(values, rows, interval_seconds, random)});
  }
  return backlog;
}

}  // namespace gapless
