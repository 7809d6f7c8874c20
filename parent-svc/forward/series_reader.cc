#include "parent-svc/forward/series_reader.h"

#include <memory>

#include "common/model/status.h"
#include "common/query/scan.h"

namespace gapless::forward {
namespace {

constexpr size_t kSeriesPerLock = 1024;

struct Copy {
  std::shared_ptr<const ChartSlice> slice;
  DimensionId dimension = 0;
};

// Copies under one turn at the store's lock.
class Copier {
 public:
  explicit Copier(Transaction& transaction) : transaction_(transaction) {}

  bool has_enough() const { return bytes_ >= kScanBytesPerTurn || series_ >= kSeriesPerLock; }

  Copy Take(const SeriesRange& wanted, Reading& reading) {
    ++series_;
    Source* source = transaction_.Find(wanted.series->child);
    const SeriesName& name = wanted.series->name;
    const Family* family = source == nullptr ? nullptr : source->catalog().FindFamily(name.chart);
    const auto ref =
        family == nullptr ? std::nullopt : Catalog::FindSeries(*family, name.dimension);
    if (!ref) {
      reading.covered = reading.removed = wanted.range;
      reading.removal = "the parent no longer has the series";
      return {};
    }
    Chart& chart = *source->catalog().Find(ref->chart);
    // The series of a chart mostly come together, and want the same range.
    if (&chart != chart_ || wanted.range != range_) {
      auto slice =
          ReadChart(*source, chart, wanted.range, wanted.range.before, {.samples = kMaxBlockRows});
      if (!slice.ok()) {
        transaction_.NoteReadFailure(slice.status());
        reading.fault = slice.status();
        return {};
      }
      bytes_ += slice->bytes();
      slice_ = std::make_shared<const ChartSlice>(*std::move(slice));
      chart_ = &chart;
      range_ = wanted.range;
    }
    reading.covered = slice_->covered;
    NoteRemoval(chart, reading);
    return {slice_, ref->dimension};
  }

 private:
  static void NoteRemoval(const Chart& chart, Reading& reading) {
    for (const auto& [range, reason] : chart.ledger().absent().Within(reading.covered)) {
      // What the parent has removed itself, and not what it never got.
      if (StateOf(reason) != GapState::kLost || SeenFromReceiver(reason) == reason) continue;
      if (range.after != std::max(reading.covered.after, reading.removed.before)) return;
      reading.removed = {reading.covered.after, range.before};
      reading.removal = Explain(reason);
    }
  }

  Transaction& transaction_;
  size_t bytes_ = 0;
  size_t series_ = 0;
  const Chart* chart_ = nullptr;
  TimeRange range_;
  std::shared_ptr<const ChartSlice> slice_;
};

void Decode(const Copy& copy, Reading& reading) {
  if (!copy.slice) return;
  absl::StatusOr<Columns> columns = copy.slice->Decode(MaskOf(copy.dimension));
  if (!columns.ok()) {
    reading = {.fault = columns.status()};
  } else if (!columns->empty()) {
    reading.points = std::move(columns->front().points);
    // A late write may have come into a span that was removed.
    reading.removed.before =
        std::min(reading.removed.before, reading.points.front().time - Millis(1));
  }
}

}  // namespace

absl::StatusOr<std::vector<Reading>> ReadSeries(Store& store, std::span<const SeriesRange> wanted) {
  std::vector<Reading> readings(wanted.size());
  for (size_t done = 0; done < wanted.size();) {
    std::vector<Copy> copies;
    {
      GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store.Begin());
      Copier copier(transaction);
      for (size_t i = done; i < wanted.size() && !copier.has_enough(); ++i) {
        copies.push_back(copier.Take(wanted[i], readings[i]));
      }
    }
    for (const Copy& copy : copies) Decode(copy, readings[done++]);
  }
  return readings;
}

SeriesKey KeyOf(const Source& source, const Chart& chart, size_t dimension) {
  return {source.name(), {chart.family->labels, chart.dimensions[dimension].labels}};
}

}  // namespace gapless::forward
