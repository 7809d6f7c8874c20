#include "parent-svc/status_page/plot.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "common/admin/fields.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/histogram.h"
#include "common/query/gaps.h"
#include "common/query/scan.h"
#include "parent-svc/status_page/chart_walk.h"
#include "parent-svc/status_page/downsampler.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless::status_page {
namespace {

// Read before the range, to learn each series' interval.
constexpr std::chrono::minutes kLeadIn{5};
// What a read costs besides its samples, so that a run of tiny blocks ends an answer too.
constexpr size_t kSamplesPerBlockRead = 512;

// Imports and remote write often bring no type, and then the name is all that there is to go by.
bool IsCounter(const store::Chart& chart) {
  const MetricType type = chart.metadata.type;
  if (type == MetricType::kCounter || type == MetricType::kHistogram) return true;
  if (type == MetricType::kGauge || type == MetricType::kGaugeHistogram) return false;
  const std::string_view name = chart.labels.Get(kNameLabel);
  return name.ends_with("_total") || name.ends_with("_count") || name.ends_with("_sum") ||
         name.ends_with("_bucket");
}

// The line of a native histogram is its count of observations.
void ReduceToCounts(Column& column) {
  if (column.payloads.empty()) return;
  for (Point& point : column.points) {
    if (point.bits == kStaleMarkerBits) continue;
    const Histogram histogram = HistogramIn(column.payloads.Find(point.bits));
    point.bits = ToBits(histogram.ValueOf(histogram.count));
  }
}

void PutSteps(const std::vector<PlotStep>& steps, page::v1::Line& line) {
  for (const PlotStep& step : steps) {
    const int position = line.first_times_size();
    const bool has_finite = step.low <= step.high;
    line.add_first_times(static_cast<double>(ToUnixMillis(step.first)));
    line.add_last_times(static_cast<double>(ToUnixMillis(step.last)));
    line.set_last_value(step.last_value);
    line.add_lows(has_finite ? step.low : NAN);
    line.add_highs(has_finite ? step.high : NAN);
    if (step.is_broken) line.add_breaks(position);
    if (step.has_nan) line.add_nans(position);
    if (step.has_positive_infinity) line.add_positive_infinities(position);
    if (step.has_negative_infinity) line.add_negative_infinities(position);
  }
}

class Plotter {
 public:
  Plotter(store::Store& store, const PlotQuery& query)
      : store_(store),
        query_(query),
        after_(std::max(query.range.after, query.resume.value_or(Time()) - Millis(1))),
        step_((query.range.length().count() + query.columns - 1) / query.columns) {}

  absl::StatusOr<page::v1::Plot> Run() && {
    plot_.set_step_millis(static_cast<double>(step_.count()));
    GAPLESS_RETURN_IF_ERROR(ChooseSeries());
    TimeRange rest = held_.Intersect({after_ - kLeadIn, query_.range.before});
    while (!rest.empty() && (samples_ < query_.max_samples || rest.after <= after_)) {
      GAPLESS_ASSIGN_OR_RETURN(rest.after, ReadSome(rest));
    }
    if (!rest.empty()) plot_.set_resume(static_cast<double>(ToUnixMillis(rest.first())));
    for (size_t i = 0; i < lines_.size(); ++i) PutSteps(lines_[i].steps(), *plot_.mutable_lines(i));
    return std::move(plot_);
  }

 private:
  struct Lines {
    DimensionMask chosen = 0;
    std::map<DimensionId, size_t> lines;
  };

  // Describes the chart, and gives its parts.
  absl::StatusOr<store::PartSet> FindChart() {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    GAPLESS_ASSIGN_OR_RETURN(const store::ChildStore* child, FindShownChild(view, query_.child));
    GAPLESS_ASSIGN_OR_RETURN(const store::Chart* chart, child->catalog().FindChart(query_.chart));
    if (chart == nullptr) {
      return absl::NotFoundError(Quoted(query_.child) + " has no chart " +
                                 Quoted(admin::ChartSelector(query_.chart)));
    }
    plot_.set_help(chart->metadata.help.str());
    plot_.set_is_counter(IsCounter(*chart));
    if (query_.is_rate) {
      quantity_ = plot_.is_counter() ? PlotQuantity::kCounterRate : PlotQuantity::kRate;
    }
    store::PartSet parts;
    for (const PartId id : chart->PartIds()) parts.Add(id);
    return parts;
  }

  absl::Status ChooseSeries() {
    GAPLESS_ASSIGN_OR_RETURN(const store::PartSet parts, FindChart());
    query::Gaps gaps;
    const auto visit = [&](const store::ChildStore& /*child*/, const store::Part* part) {
      if (part != nullptr) {
        query::AddGapsOf(*part, query_.range, gaps);
        Choose(*part);
      }
      return store::PartCursor::Step::kNext;
    };
    store::PartCursor cursor({query_.child, store::NoPart}, {query_.child});
    cursor.Detour(parts);
    GAPLESS_RETURN_IF_ERROR(cursor.Walk(store_, visit));
    GapDigest digest;
    digest.AddChart(gaps);
    digest.PutGroups(*plot_.mutable_gaps());
    return absl::OkStatus();
  }

  void Choose(const store::Part& part) {
    if (part.kind() == ValueKind::kExemplar) return;
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      const Labels& labels = part.dimensions()[i].labels;
      if (!query_.series.MatchesSeries(query_.child, query_.chart, labels)) continue;
      plot_.set_matches(plot_.matches() + 1);
      if (lines_.size() == kMaxPlotLines) continue;
      Lines& drawn = parts_[part.id()];
      drawn.chosen |= MaskOf(i);
      drawn.lines[static_cast<DimensionId>(i)] = lines_.size();
      lines_.emplace_back(after_, step_, quantity_);
      plot_.add_lines()->set_labels(admin::ChartSelector(labels) +
                                    (part.kind() == ValueKind::kHistogram ? " count" : ""));
      held_ = held_.Hull(part.held());
    }
  }

  absl::StatusOr<std::map<PartId, store::PartSlice>> CopySlices(TimeRange range) {
    GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, store_.Read());
    GAPLESS_ASSIGN_OR_RETURN(const store::ChildStore* child, FindShownChild(view, query_.child));
    std::map<PartId, store::PartImage> images;
    for (const auto& [id, drawn] : parts_) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child->catalog().Find(id));
      if (part != nullptr) images.try_emplace(id, *child, *part, range, drawn.chosen);
    }
    store::Snapshot snapshot = std::move(view).Unlock();
    std::map<PartId, store::PartSlice> slices;
    for (const auto& [id, image] : images) {
      GAPLESS_ASSIGN_OR_RETURN(slices[id], snapshot.Read(image, range));
    }
    return slices;
  }

  // Advances every line to the same time, and gives it.
  absl::StatusOr<Time> ReadSome(TimeRange range) {
    GAPLESS_ASSIGN_OR_RETURN(auto slices, CopySlices(range));
    for (const auto& [id, slice] : slices) range = range.Intersect(slice.covered);
    for (auto& [id, slice] : slices) {
      for (const codec::Block& block : slice.blocks) {
        samples_ += block.header.weight() + kSamplesPerBlockRead;
      }
      slice.covered = range;
      const Lines& drawn = parts_[id];
      GAPLESS_ASSIGN_OR_RETURN(Columns columns, slice.Decode(drawn.chosen));
      for (Column& column : columns) {
        ReduceToCounts(column);
        lines_[drawn.lines.at(column.dimension)].Add(column.points);
      }
    }
    return range.before;
  }

  store::Store& store_;
  const PlotQuery& query_;
  const Time after_;
  const Millis step_;
  PlotQuantity quantity_ = PlotQuantity::kValue;
  page::v1::Plot plot_;
  std::map<PartId, Lines> parts_;
  std::vector<Downsampler> lines_;
  TimeRange held_;
  size_t samples_ = 0;
};

}  // namespace

absl::StatusOr<page::v1::Plot> PlotChart(store::Store& store, const PlotQuery& query) {
  return Plotter(store, query).Run();
}

}  // namespace gapless::status_page
