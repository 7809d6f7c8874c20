#include "parent-svc/status_page/plot.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "common/model/histogram.h"
#include "common/model/series_name.h"
#include "common/promql/histogram/float_histogram.h"
#include "parent-svc/status_page/downsampler.h"
#include "parent-svc/status_page/plot_lacks.h"
#include "parent-svc/status_page/plot_lines.h"

namespace gapless::status_page {
namespace {

// Read before the range, to learn each series' interval.
constexpr std::chrono::minutes kLeadIn{5};
constexpr size_t kMaxNotes = 10;

Millis ColumnLength(const PlotQuery& query) {
  return Millis((query.range.length().count() + query.columns - 1) / query.columns);
}

Millis RoundUp(Millis length) {
  constexpr std::array kSeconds{1,   2,   5,   10,   15,   30,   60,    120,
                                300, 600, 900, 1800, 3600, 7200, 21600, 43200};
  for (const int millis : {1, 2, 5, 10, 20, 50, 100, 200, 500}) {
    if (length <= Millis(millis)) return Millis(millis);
  }
  for (const int seconds : kSeconds) {
    if (length <= std::chrono::seconds(seconds)) return std::chrono::seconds(seconds);
  }
  return std::chrono::ceil<std::chrono::days>(length);
}

// Empty if the chart has gone since the series was selected.
absl::StatusOr<Metadata> MetadataOf(store::Store& store, const Labels& series) {
  std::array<Label, 3> labels{{{kNameLabel, series.Get(kNameLabel)},
                               {kJobLabel, series.Get(kJobLabel)},
                               {kInstanceLabel, series.Get(kInstanceLabel)}}};
  GAPLESS_ASSIGN_OR_RETURN(const Labels name, Labels::From(labels));
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(series.Get(kChildLabel));
  if (child == nullptr) return Metadata();
  GAPLESS_ASSIGN_OR_RETURN(const store::Chart* chart, child->catalog().FindChart(name));
  return chart == nullptr ? Metadata() : chart->metadata;
}

// Imports and remote write often bring no type, and then the name is all that there is to go by.
bool IsCounter(MetricType type, std::string_view name) {
  if (type == MetricType::kCounter || type == MetricType::kHistogram) return true;
  if (type == MetricType::kGauge || type == MetricType::kGaugeHistogram) return false;
  return name.ends_with("_total") || name.ends_with("_count") || name.ends_with("_sum") ||
         name.ends_with("_bucket");
}

std::vector<Point> CountsOf(const Column& histograms) {
  std::vector<Point> counts = histograms.points;
  for (Point& point : counts) {
    if (point.bits == kStaleMarkerBits) continue;
    const Histogram histogram = HistogramIn(histograms.payloads.Find(point.bits));
    point.bits = ToBits(histogram.ValueOf(histogram.count));
  }
  return counts;
}

std::vector<Point> ValuesAndCountsOf(const promql::Samples& samples) {
  std::vector<Point> points = samples.floats;
  for (const auto& [time, histogram] : samples.histograms)
    points.push_back({time, ToBits(histogram->count)});
  std::ranges::sort(points, {}, &Point::time);
  return points;
}

// Plots the least and the greatest of the stored samples in each column.
class SelectorPlotter {
 public:
  SelectorPlotter(const PlotQuery& query, const promql::Resources& resources, page::v1::Plot& plot)
      : query_(query), resources_(resources), plot_(plot) {}

  absl::Status Run(const Selector& selector, store::Store& store, promql::Source& source) {
    const TimeRange range = kAllTime.Intersect({query_.range.after - kLeadIn, query_.range.before});
    size_t selected = 0;
    size_t held = 0;
    const auto admit = [&](size_t series, size_t bytes) {
      GAPLESS_RETURN_IF_ERROR(
          promql::CheckSelectedSeries(selected += series, resources_.max_series));
      return resources_.reserve ? resources_.reserve(held += bytes) : absl::OkStatus();
    };
    GAPLESS_ASSIGN_OR_RETURN(
        const std::vector<promql::Batch> batches,
        source.Select(selector, {.ends = {range.before}, .width = range.length()}, admit));
    Choose(batches);
    GAPLESS_RETURN_IF_ERROR(Describe(store));
    for (size_t i = 0; i < batches.size(); ++i) GAPLESS_RETURN_IF_ERROR(Read(batches[i], i));

    for (const auto& [labels, line] : lines_)
      PutLine(names_.Of(labels), line.samples->steps(), *plot_.add_lines());
    plot_.set_shared_labels(names_.Shared());
    plot_.set_is_selector(true);
    plot_.set_step_millis(static_cast<double>(ColumnLength(query_).count()));
    if (plot_.has_histograms() || has_buckets_) {
      plot_.set_percentile_query(absl::StrCat(
          "histogram_quantile(0.95, ",
          has_gauge_histograms_ ? query_.text : absl::StrCat("rate(", query_.text, "[5m])"), ")"));
    }
    return absl::OkStatus();
  }

 private:
  struct Line {
    size_t batch = 0;
    size_t series = 0;
    std::optional<Downsampler> samples;
  };

  void Choose(const std::vector<promql::Batch>& batches) {
    for (size_t batch = 0; batch < batches.size(); ++batch) {
      for (size_t series = 0; series < batches[batch].series.size(); ++series) {
        const Labels& labels = batches[batch].series[series];
        names_.Meet(labels);
        plot_.set_matches(plot_.matches() + 1);
        if (lines_.size() == kMaxPlotLines && lines_.rbegin()->first < labels) continue;
        lines_.emplace(labels, Line{batch, series});
        if (lines_.size() > kMaxPlotLines) lines_.erase(std::prev(lines_.end()));
      }
    }
  }

  absl::Status Describe(store::Store& store) {
    for (auto& [labels, line] : lines_) {
      GAPLESS_ASSIGN_OR_RETURN(const Metadata metadata, MetadataOf(store, labels));
      const std::string_view name = labels.Get(kNameLabel);
      const bool is_counter = IsCounter(metadata.type, name);
      const PlotQuantity rate = is_counter ? PlotQuantity::kCounterRate : PlotQuantity::kRate;
      line.samples.emplace(query_.range.after, ColumnLength(query_),
                           query_.is_rate ? rate : PlotQuantity::kValue);
      if (is_counter) plot_.set_has_counters(true);
      if (names_.IsShared(kNameLabel) && plot_.help().empty()) plot_.set_help(metadata.help.str());
      has_buckets_ |= name.ends_with("_bucket") && !labels.Get("le").empty();
      has_gauge_histograms_ |= metadata.type == MetricType::kGaugeHistogram;
    }
    return absl::OkStatus();
  }

  absl::Status Read(const promql::Batch& batch, size_t number) {
    std::map<size_t, Downsampler*> drawn;
    for (auto& [labels, line] : lines_) {
      if (line.batch == number) drawn[line.series] = &*line.samples;
    }
    if (drawn.empty()) return absl::OkStatus();
    return batch.read([&](size_t series, const Column& column) {
      const auto found = drawn.find(series);
      if (found == drawn.end()) return absl::OkStatus();
      const bool is_floats = column.payloads.empty();
      if (!is_floats) plot_.set_has_histograms(true);
      const std::vector<Point> counts = is_floats ? std::vector<Point>() : CountsOf(column);
      const std::vector<Point>& points = is_floats ? column.points : counts;
      // A source may give more than was asked for.
      found->second->Add({points.begin(),
                          std::ranges::upper_bound(points, query_.range.before, {}, &Point::time)});
      return resources_.check ? resources_.check() : absl::OkStatus();
    });
  }

  const PlotQuery& query_;
  const promql::Resources& resources_;
  page::v1::Plot& plot_;
  std::map<Labels, Line> lines_;
  LineNames names_;
  bool has_buckets_ = false;
  bool has_gauge_histograms_ = false;
};

void PutAnswer(const promql::Answer& answer, const promql::Timing& timing, page::v1::Plot& plot) {
  LineNames names;
  for (const auto& series : answer.series) names.Meet(series.labels);
  for (const auto& [labels, samples] : answer.series) {
    if (plot.lines_size() == kMaxPlotLines) break;
    Downsampler line = Downsampler::OfEvaluated(timing.step);
    line.Add(ValuesAndCountsOf(samples));
    PutLine(names.Of(labels), line.steps(), *plot.add_lines());
    if (!samples.histograms.empty()) plot.set_has_histograms(true);
  }
  plot.set_matches(answer.series.size());
  plot.set_shared_labels(names.Shared());
  plot.set_step_millis(static_cast<double>(timing.step.count()));
  for (const auto* notes : {&answer.warnings, &answer.infos}) {
    for (const std::string& note : *notes) {
      if (plot.notes_size() < static_cast<int>(kMaxNotes)) plot.add_notes(note);
    }
  }
}

}  // namespace

promql::Timing PlotQuery::timing() const {
  const Millis step = RoundUp(ColumnLength(*this));
  const Time end = range.before - range.before.time_since_epoch() % step;
  if (end < range.first()) return {range.before, range.before, step};
  return {end - (end - range.first()) / step * step, end, step};
}

absl::StatusOr<page::v1::Plot> MakePlot(const PlotQuery& query, const promql::Query& parsed,
                                        store::Store& store, query_api::WatchedSource& source,
                                        const promql::Resources& resources) {
  page::v1::Plot plot;
  // To the parser of selectors, a number such as Inf is a name.
  const std::vector<Selector> selectors = parsed.selectors();
  if (selectors.size() == 1 && ParseMatchers(query.text).ok()) {
    GAPLESS_RETURN_IF_ERROR(
        SelectorPlotter(query, resources, plot).Run(selectors.front(), store, source));
    GAPLESS_ASSIGN_OR_RETURN(const auto shortfalls, source.Finish());
    PutLacksOfSamples(shortfalls, query.range, plot);
    return plot;
  }
  ReadLog reads(source);
  GAPLESS_ASSIGN_OR_RETURN(const promql::Answer answer, parsed.Evaluate(reads, resources));
  PutAnswer(answer, query.timing(), plot);
  GAPLESS_ASSIGN_OR_RETURN(const auto shortfalls, source.Finish());
  PutLacksOfSteps(shortfalls, query, reads.windows(), plot);
  return plot;
}

}  // namespace gapless::status_page
