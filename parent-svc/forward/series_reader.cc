#include "parent-svc/forward/series_reader.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/query/slice_reader.h"

namespace gapless::forward {
namespace {

constexpr size_t kSeriesPerTurn = 1024;

// One part over one range. The series of a part mostly come together, and want the same range.
struct Excerpt {
  store::PartImage image;
  TimeRange range;
  IntervalMap<GapReason> absent;
};

struct Located {
  std::shared_ptr<const Excerpt> excerpt;  // Null if the store lacks the series.
  DimensionId dimension = 0;
  std::vector<TimeRange> deleted;  // The store may be yet to erase these.
};

// Finds the first of `wanted`, as many as suit one turn at the store's lock.
absl::StatusOr<std::vector<Located>> Locate(const store::ReadView& view,
                                            std::span<const SeriesRange> wanted) {
  std::vector<Located> located;
  std::shared_ptr<const Excerpt> excerpt;
  const store::Part* last_part = nullptr;
  size_t bytes = 0;
  for (const auto& [key, range] : wanted.first(std::min(wanted.size(), kSeriesPerTurn))) {
    if (bytes >= query::kScanBytesPerTurn) break;
    const store::ChildStore* child = view.Find(key->child);
    GAPLESS_ASSIGN_OR_RETURN(const auto series, child == nullptr
                                                    ? std::nullopt
                                                    : child->catalog().FindSeries(key->name));
    std::vector<TimeRange> deleted;
    if (child != nullptr) deleted = DeletedOf(*key, child->state().decisions);
    if (!series) {
      located.push_back({.deleted = std::move(deleted)});
      continue;
    }
    const store::Part* part = series->part;
    if (std::exchange(last_part, part) != part || range != excerpt->range) {
      excerpt = std::make_shared<const Excerpt>(
          Excerpt{{*child, *part, range}, range, part->ledger().absent()});
      bytes += excerpt->image.bytes();
    }
    located.push_back({excerpt, series->dimension, std::move(deleted)});
  }
  return located;
}

void NoteRemoval(const IntervalMap<GapReason>& absent, Reading& reading) {
  for (const auto& [range, reason] : absent.Within(reading.covered)) {
    // What the parent has removed itself, and not what it never got.
    if (StateOf(reason) != GapState::kLost || SeenFromReceiver(reason) == reason) continue;
    if (range.after != std::max(reading.covered.after, reading.removed.before)) return;
    reading.removed = {reading.covered.after, range.before};
    reading.removal = Explain(reason);
  }
}

Reading Decode(const absl::StatusOr<store::PartSlice>& slice, const Located& series) {
  absl::StatusOr<Columns> columns =
      slice.ok() ? slice->Decode(MaskOf(series.dimension)) : slice.status();
  if (!columns.ok()) return {.fault = columns.status()};
  Reading reading;
  reading.covered = slice->covered;
  NoteRemoval(series.excerpt->absent, reading);
  if (columns->empty()) return reading;
  reading.points = std::move(columns->front().points);
  reading.payloads = std::move(columns->front().payloads);
  // A late write may have come into a span that was removed.
  reading.removed.before =
      std::min(reading.removed.before, reading.points.front().time - Millis(1));
  for (const TimeRange range : series.deleted) {
    std::erase_if(reading.points, [&](const Point& point) { return range.Contains(point.time); });
  }
  return reading;
}

}  // namespace

absl::StatusOr<std::vector<Reading>> ReadSeries(store::Store& store,
                                                std::span<const SeriesRange> wanted) {
  std::vector<Reading> readings;
  while (readings.size() < wanted.size()) {
    GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, store.Read());
    GAPLESS_ASSIGN_OR_RETURN(const auto located, Locate(view, wanted.subspan(readings.size())));
    store::Snapshot snapshot = std::move(view).Unlock();
    const Excerpt* last = nullptr;
    absl::StatusOr<store::PartSlice> slice;
    for (const Located& series : located) {
      if (!series.excerpt) {
        const TimeRange range = wanted[readings.size()].range;
        Reading& reading = readings.emplace_back();
        reading.covered = range;
        if (!series.deleted.empty()) continue;
        reading.removed = range;
        reading.removal = "the parent no longer has the series";
        continue;
      }
      if (std::exchange(last, series.excerpt.get()) != series.excerpt.get()) {
        slice = snapshot.Read(last->image, last->range, {.samples = codec::kMaxBlockRows});
      }
      readings.push_back(Decode(slice, series));
    }
  }
  return readings;
}

std::vector<TimeRange> DeletedOf(const SeriesKey& series, const Decisions& decisions) {
  std::vector<TimeRange> deleted;
  // A key without labels stands for no series in particular.
  if (series.name.chart.empty()) return deleted;
  for (const Deletion& deletion : decisions.deletions) {
    if (deletion.Chooses(series.child, series.name.chart, series.name.dimension)) {
      deleted.push_back(deletion.range());
    }
  }
  return deleted;
}

SeriesKey KeyOf(const store::ChildStore& child, const store::Part& part, size_t dimension) {
  return {child.name(), {part.chart().labels, part.dimensions()[dimension].labels}};
}

}  // namespace gapless::forward
