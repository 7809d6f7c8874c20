#include "common/store/append.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "common/model/status.h"
#include "common/store/prefetch.h"
#include "common/store/records.h"
#include "common/store/seal.h"
#include "common/store/write_tally.h"

namespace gapless {
namespace {

// Keeps the head of any one chart quick to decode, however many quiet charts surround it.
constexpr uint32_t kMaxChartHeadSamples = 256 * 1024;

std::span<const Point> PointsFrom(const Columns& columns, DimensionId dimension, Time time) {
  const auto column = std::ranges::lower_bound(columns, dimension, {}, &Column::dimension);
  if (column == columns.end() || column->dimension != dimension) return {};
  return {std::ranges::lower_bound(column->points, time, {}, &Point::time), column->points.end()};
}

class Appender {
 public:
  Appender(Source& source, std::span<const Sample> samples, const AppendOptions& options)
      : source_(source), samples_(samples), options_(options), charts_(options.charts) {
    accepted_.reserve(samples.size());
    if (charts_.empty()) FindCharts();
  }

  absl::StatusOr<AppendResult> Run() && {
    std::vector<size_t> uncertain = AcceptCertainlyNew();
    std::ranges::stable_sort(uncertain, {}, [&](size_t i) {
      const auto& [series, point] = samples_[i];
      return std::tuple(series.chart, point.time, series.dimension);
    });
    for (auto begin = uncertain.begin(); begin != uncertain.end();) {
      const ChartId id = samples_[*begin].series.chart;
      const auto end = std::find_if(begin, uncertain.end(),
                                    [&](size_t i) { return samples_[i].series.chart != id; });
      GAPLESS_RETURN_IF_ERROR(CheckAgainstStored(*charts_[*begin], {begin, end}));
      begin = end;
    }
    if (tally_) GAPLESS_RETURN_IF_ERROR(Finish(*tally_));
    result_.stored = accepted_.size();
    return std::move(result_);
  }

 private:
  void FindCharts() {
    found_charts_.reserve(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) {
      const ChartId id = samples_[i].series.chart;
      const bool is_same = i > 0 && samples_[i - 1].series.chart == id;
      found_charts_.push_back(is_same ? found_charts_.back() : source_.catalog().Find(id));
    }
    charts_ = found_charts_;
  }

  // Each step needs what the one before it fetched, some samples ago.
  // GCC would take a call for one without effect, and drop it.
  [[gnu::always_inline]] void PrefetchAfter(size_t i) const {
    constexpr size_t kStep = 8;
    if (i + 3 * kStep >= samples_.size()) return;
    const auto dimension = [&](size_t at) -> const Dimension& {
      return charts_[at]->dimensions[samples_[at].series.dimension];
    };
    if (options_.charts.empty()) Prefetch(*charts_[i + 3 * kStep]);
    Prefetch(dimension(i + 2 * kStep));
    dimension(i + kStep).head.PrefetchEnd();
  }

  // Returns the indexes of the others.
  std::vector<size_t> AcceptCertainlyNew() {
    std::vector<size_t> uncertain;
    for (size_t i = 0; i < samples_.size(); ++i) {
      PrefetchAfter(i);
      const auto& [series, point] = samples_[i];
      Chart* const chart = charts_[i];
      TimeRange& vacant = chart->dimensions[series.dimension].vacant;
      if (point.time > vacant.after && point.time > chart->extent.before) {
        vacant.before = kAllTime.before;
      }
      if (vacant.Contains(point.time)) {
        vacant.after = point.time;
        Accept(*chart, samples_[i]);
      } else {
        uncertain.push_back(i);
      }
    }
    return uncertain;
  }

  // `indexes` are sorted by time, then dimension. Holds one decoded block at a time.
  absl::Status CheckAgainstStored(Chart& chart, std::span<const size_t> indexes) {
    DimensionMask wanted = 0;
    for (const size_t i : indexes) wanted |= MaskOf(samples_[i].series.dimension);
    const TimeRange lull =
        LullAround(chart, TimeRange::Closed(samples_[indexes.front()].point.time,
                                            samples_[indexes.back()].point.time));
    const Columns head = lull.empty() ? Head::Decode(chart, kAllTime, wanted) : Columns();
    Columns sealed;
    // `sealed` has every sealed sample from here up to it.
    Time sealed_until = lull.empty() ? kAllTime.after : lull.before;
    const Sample* last_accepted = nullptr;

    for (const size_t i : indexes) {
      const auto& [series, point] = samples_[i];
      if (point.time > sealed_until) {
        GAPLESS_ASSIGN_OR_RETURN(sealed_until, ReadSealed(chart, point.time, wanted, sealed));
      }
      std::optional<uint64_t> stored;
      if (last_accepted != nullptr && last_accepted->series == series &&
          last_accepted->point.time == point.time) {
        stored = last_accepted->point.bits;
      }
      TimeRange vacant{point.time, sealed_until};
      for (const Columns* columns : {&head, &std::as_const(sealed)}) {
        std::span<const Point> later = PointsFrom(*columns, series.dimension, point.time);
        if (!later.empty() && later.front().time == point.time) {
          stored = later.front().bits;
          later = later.subspan(1);
        }
        if (!later.empty()) vacant.before = std::min(vacant.before, later.front().time - Millis(1));
      }
      chart.dimensions[series.dimension].vacant = vacant;

      if (!stored) {
        Accept(chart, samples_[i]);
        last_accepted = &samples_[i];
      } else if (*stored == point.bits) {
        ++result_.duplicates;
      } else {
        result_.conflicts.push_back(i);
      }
    }
    return absl::OkStatus();
  }

  TimeRange LullAround(Chart& chart, TimeRange range) const {
    if (!chart.lulls && chart.head.Overlaps(range)) chart.lulls = std::make_unique<Lulls>();
    const TimeRange lull = chart.lulls ? chart.lulls->Around(range) : TimeRange{};
    const bool is_being_filled =
        tally_ && tally_->Has(chart) && tally_->EntryOf(chart).range.Overlaps(lull);
    return is_being_filled ? TimeRange{} : lull;
  }

  // Decodes the block around `time`, if any, and returns how far there is no other.
  absl::StatusOr<Time> ReadSealed(Chart& chart, Time time, DimensionMask wanted, Columns& sealed) {
    sealed.clear();
    GAPLESS_ASSIGN_OR_RETURN(const auto block,
                             source_.blocks(chart).First({time - Millis(1), kAllTime.before}));
    if (!block) return kAllTime.before;
    if (!block->header.range.Contains(time)) return block->header.range.after;
    GAPLESS_ASSIGN_OR_RETURN(sealed, DecodeBlock(block->bytes, wanted));
    return block->header.range.before;
  }

  void Accept(Chart& chart, const Sample& sample) {
    if (!tally_) tally_.emplace(source_, source_.BeginAppend(), samples_.size());
    Dimension& dimension = chart.dimensions[sample.series.dimension];
    source_.head().Append(chart, dimension, sample.point);
    source_.active_series().Note(dimension, sample.point);
    tally_->Note(chart, sample.point.time);
    accepted_.push_back(sample);
  }

  absl::Status Finish(WriteTally& tally) {
    Log& log = source_.log();
    source_.journal().staging.Put(
        Table::kState, StateKey{RecordKind::kLog, source_.id(), Raw(tally.revision())}.Encode(),
        EncodeLog(accepted_, options_.streamed, log.encoder));
    log.fresh_samples += accepted_.size();

    Change change{.revision = tally.revision(), .committed = options_.now};
    if (source_.is_followed()) Describe(tally, change);
    const TimeRange written = tally.Apply(source_, options_.streamed);
    source_.NoteLogged(written, tally.revision());
    source_.Publish(std::move(change), written.after);

    for (const auto& entry : tally.entries()) {
      if (entry.chart->head_samples <= kMaxChartHeadSamples) continue;
      GAPLESS_RETURN_IF_ERROR(SealChart(source_, *entry.chart));
    }
    return absl::OkStatus();
  }

  bool IsLive(const WriteTally::Entry& entry) const {
    return entry.range.after >= options_.live_after;
  }

  void Describe(const WriteTally& tally, Change& change) const {
    change.charts.reserve(tally.entries().size());
    size_t live_charts = 0;
    for (const auto& entry : tally.entries()) {
      const TimeRange extent = entry.chart->extent;
      const bool is_live = IsLive(entry);
      change.charts.push_back(
          {entry.chart->id, is_live, is_live ? extent : extent.Hull(entry.range)});
      live_charts += is_live ? 1 : 0;
    }
    if (live_charts == change.charts.size()) {
      change.live = accepted_;
    } else if (live_charts > 0) {
      std::ranges::copy_if(accepted_, std::back_inserter(change.live), [&](const Sample& sample) {
        return IsLive(tally.EntryOf(*source_.catalog().Find(sample.series.chart)));
      });
    }
  }

  Source& source_;
  const std::span<const Sample> samples_;
  const AppendOptions& options_;
  std::span<Chart* const> charts_;
  std::vector<Chart*> found_charts_;
  std::optional<WriteTally> tally_;  // Set by the first new sample.
  std::vector<Sample> accepted_;
  AppendResult result_;
};

absl::StatusOr<bool> FitsAsItIs(Source& source, Chart& chart, TimeRange range) {
  if (!BucketOf(range.before).Contains(range)) return false;
  GAPLESS_ASSIGN_OR_RETURN(const auto overlapping, source.blocks(chart).First(range));
  return !overlapping && Head::Decode(chart, range).empty();
}

}  // namespace

absl::StatusOr<AppendResult> Append(Source& source, std::span<const Sample> samples,
                                    const AppendOptions& options) {
  return Appender(source, samples, options).Run();
}

absl::StatusOr<AppendResult> AppendBlock(Source& source, Chart& chart, Block block) {
  const BlockHeader header = block.header;
  GAPLESS_ASSIGN_OR_RETURN(const bool fits, FitsAsItIs(source, chart, header.range));
  if (fits) {
    for (Dimension& dimension : chart.dimensions) {
      if (dimension.vacant.Overlaps(header.range)) dimension.vacant.after = header.range.before;
    }
    source.blocks(chart).Put(std::move(block));
    source.Touch(chart, header.range);
    return AppendResult{.stored = header.samples};
  }
  GAPLESS_ASSIGN_OR_RETURN(const Columns columns, DecodeBlock(block.bytes));
  std::vector<Sample> samples;
  samples.reserve(header.samples);
  for (const auto& [dimension, points] : columns) {
    for (const Point point : points) samples.push_back({{chart.id, dimension}, point});
  }
  return Append(source, samples, {});
}

}  // namespace gapless
