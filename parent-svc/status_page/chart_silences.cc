#include "parent-svc/status_page/chart_silences.h"

#include <algorithm>
#include <array>
#include <bit>

#include "common/base/status.h"
#include "common/coverage/cadence.h"
#include "parent-svc/status_page/span_set.h"

namespace gapless::status_page {
namespace {

// How far to read on each side of a span: several of the part's mean intervals.
Millis ContextOf(const query::ChartOutline::Part& part) {
  constexpr int kIntervals = 8;
  const uint64_t per_series = part.samples / std::max<size_t>(part.series, 1);
  const Millis interval =
      part.held.length() / static_cast<int64_t>(std::max<uint64_t>(per_series, 1));
  return std::clamp<Millis>(kIntervals * interval, std::chrono::minutes(1),
                            kIntervals * std::chrono::days(1));
}

DimensionMask DimensionsIn(const store::PartSlice& slice) {
  DimensionMask all = 0;
  for (const codec::Block& block : slice.blocks) all |= block.header.dimensions;
  for (const auto& [dimension, buffer] : slice.head.series) all |= MaskOf(dimension);
  return all;
}

// Adds the spans over which the series is present.
void AddRuns(std::span<const Point> points, std::vector<TimeRange>& runs) {
  coverage::Cadence cadence;
  bool is_running = false;
  for (size_t i = 0; i < points.size(); ++i) {
    const Point point = points[i];
    const bool is_joined = !cadence.Take(points.subspan(i)) && is_running;
    is_running = point.bits != kStaleMarkerBits;
    if (is_joined) {
      runs.back().before = point.time;
    } else if (is_running) {
      runs.push_back(TimeRange::Closed(point.time, point.time));
    }
  }
}

// The disjoint spans, in order, that overlap `span` and in which any series of the slices is
// present.
absl::StatusOr<std::vector<TimeRange>> RunsIn(std::span<const store::PartSlice> slices,
                                              TimeRange span) {
  DimensionMask all = 0;
  for (const store::PartSlice& slice : slices) all |= DimensionsIn(slice);
  const DimensionMask first = all == 0 ? 0 : MaskOf(std::countr_zero(all));
  std::vector<TimeRange> runs;
  // Usually one series is present throughout, and the others need no decoding.
  for (const DimensionMask wanted : std::array{first, all & ~first}) {
    if (wanted == 0 || (runs.size() == 1 && runs.front().Contains(span))) break;
    Columns columns;
    for (const store::PartSlice& slice : slices) {
      GAPLESS_ASSIGN_OR_RETURN(Columns more, slice.Decode(wanted));
      columns = Merge(std::move(columns), std::move(more));
    }
    for (const Column& column : columns) AddRuns(column.points, runs);
    std::erase_if(runs, [&](TimeRange run) { return !run.Overlaps(span); });
    std::ranges::sort(runs, {}, &TimeRange::after);
    JoinWithin(Millis(0), runs);
  }
  return runs;
}

}  // namespace

void ChartSilences::Follow(const query::ChartOutline& chart) {
  const bool has_same_parts =
      parts_.size() <= chart.parts.size() &&
      std::ranges::equal(parts_, std::span(chart.parts).first(parts_.size()), {}, &KnownPart::id,
                         &query::ChartOutline::Part::id);
  if (!has_same_parts) {
    progress_ = {};
    parts_.clear();
  }
  for (size_t i = 0; i < chart.parts.size(); ++i) {
    const query::ChartOutline::Part& part = chart.parts[i];
    if (i == parts_.size()) {
      parts_.push_back({part.id, part.extent.before});
    } else if (part.revision > revision_) {
      Reopen({std::exchange(parts_[i].end, part.extent.before), part.extent.before});
      for (const auto& [span, revision] : part.changed) {
        if (revision > revision_) Reopen(span);
      }
    }
  }
  revision_ = chart.as_of;
}

void ChartSilences::Reopen(TimeRange span) {
  progress_.EraseIf(span, [](Progress progress) { return progress != kCollected; });
}

void ChartSilences::Raise(TimeRange span, Progress progress) {
  progress_.Update(span, [&](std::optional<Progress> old) {
    return std::optional(std::max(old.value_or(0), progress));
  });
}

std::vector<IntervalMap<ChartSilences::Finding>::Span> ChartSilences::Within(
    TimeRange range) const {
  std::vector<IntervalMap<Finding>::Span> pieces;
  for (const auto& [span, progress] : progress_.Within(range)) {
    if (progress != kCollected && progress != parts_.size()) continue;
    if (range.after < span.after)
      pieces.push_back({{range.after, span.after}, Finding::kUnchecked});
    pieces.push_back({span, progress == kCollected ? Finding::kCollected : Finding::kSilent});
    range.after = span.before;
  }
  if (!range.empty()) pieces.push_back({range, Finding::kUnchecked});
  return pieces;
}

std::optional<IntervalMap<ChartSilences::Progress>::Span> ChartSilences::FirstOpen(
    TimeRange range) const {
  using Span = IntervalMap<Progress>::Span;
  for (const Span& span : progress_.Within(range)) {
    if (range.after < span.range.after) return Span{{range.after, span.range.after}, 0};
    if (span.value < parts_.size()) return span;
    range.after = span.range.before;
  }
  return range.empty() ? std::nullopt : std::optional(Span{range, 0});
}

std::optional<ChartSilences::Question> ChartSilences::NextQuestion(const query::ChartOutline& chart,
                                                                   TimeRange range,
                                                                   size_t max_spans) {
  if (progress_.size() >= max_spans) {
    progress_.Erase({kAllTime.after, range.after});
    progress_.Erase({range.before, kAllTime.before});
  }
  for (const TimeRange wanted : chart.gaps.Holes(range.Intersect(chart.held))) {
    while (const auto open = FirstOpen(wanted)) {
      const auto [span, first] = *open;
      if (progress_.size() >= max_spans) return std::nullopt;
      // A part whose samples lie elsewhere needs no reading.
      size_t next = first;
      while (next < parts_.size() && !chart.parts[next].held.Overlaps(span)) ++next;
      if (next > first) Raise(span, next);
      if (next == parts_.size()) continue;
      const query::ChartOutline::Part& part = chart.parts[next];
      const Millis context = ContextOf(part);
      return Question{next, span,
                      part.held.Intersect({span.after - context, span.before + context})};
    }
  }
  return std::nullopt;
}

void ChartSilences::Take(const Question& question, std::span<const store::PartSlice> slices,
                         size_t max_spans) {
  TimeRange answered = question.span;
  if (const store::PartSlice& last = slices.back(); last.covered.before < question.context.before) {
    // What follows the last sample that was read depends on the next one.
    answered.before = std::min(answered.before, last.blocks.back().header.range.before);
  }
  absl::StatusOr<std::vector<TimeRange>> runs = RunsIn(slices, answered);
  if (!runs.ok()) {
    GiveUp(answered);
    return;
  }
  // Each run adds itself and a silence.
  const size_t room = (max_spans - std::min(max_spans, progress_.size())) / 2 + 1;
  if (runs->size() > room) {
    runs->resize(room);
    answered.before = runs->back().before;
  }
  Raise(answered, question.part + 1);
  for (const TimeRange run : *runs) Raise(run, kCollected);
}

}  // namespace gapless::status_page
