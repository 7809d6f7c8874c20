#include "parent-svc/forward/series_reader.h"

#include <memory>

#include "common/base/status.h"
#include "common/query/scan.h"

namespace gapless::forward {
namespace {

constexpr size_t kSeriesPerLock = 1024;

struct Copy {
  std::shared_ptr<const PartSlice> slice;
  DimensionId dimension = 0;
};

// Copies under one turn at the store's lock.
class Copier {
 public:
  explicit Copier(WriteTxn& transaction) : transaction_(transaction) {}

  bool has_enough() const { return bytes_ >= kScanBytesPerTurn || series_ >= kSeriesPerLock; }

  Copy Take(const SeriesRange& wanted, Reading& reading) {
    ++series_;
    ChildStore* child = transaction_.Find(wanted.series->child);
    const SeriesName& name = wanted.series->name;
    const Chart* chart = child == nullptr ? nullptr : child->catalog().FindChart(name.chart);
    const auto ref = chart == nullptr ? std::nullopt : Catalog::FindSeries(*chart, name.dimension);
    if (!ref) {
      reading.covered = reading.removed = wanted.range;
      reading.removal = "the parent no longer has the series";
      return {};
    }
    Part& part = *child->catalog().Find(ref->part);
    // The series of a chart mostly come together, and want the same range.
    if (&part != chart_ || wanted.range != range_) {
      auto slice =
          ReadPart(*child, part, wanted.range, wanted.range.before, {.samples = kMaxBlockRows});
      if (!slice.ok()) {
        transaction_.NoteReadFailure(slice.status());
        reading.fault = slice.status();
        return {};
      }
      bytes_ += slice->bytes();
      slice_ = std::make_shared<const PartSlice>(*std::move(slice));
      chart_ = &part;
      range_ = wanted.range;
    }
    reading.covered = slice_->covered;
    NoteRemoval(part, reading);
    return {slice_, ref->dimension};
  }

 private:
  static void NoteRemoval(const Part& part, Reading& reading) {
    for (const auto& [range, reason] : part.ledger().absent().Within(reading.covered)) {
      // What the parent has removed itself, and not what it never got.
      if (StateOf(reason) != GapState::kLost || SeenFromReceiver(reason) == reason) continue;
      if (range.after != std::max(reading.covered.after, reading.removed.before)) return;
      reading.removed = {reading.covered.after, range.before};
      reading.removal = Explain(reason);
    }
  }

  WriteTxn& transaction_;
  size_t bytes_ = 0;
  size_t series_ = 0;
  const Part* chart_ = nullptr;
  TimeRange range_;
  std::shared_ptr<const PartSlice> slice_;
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
      GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Begin());
      Copier copier(transaction);
      for (size_t i = done; i < wanted.size() && !copier.has_enough(); ++i) {
        copies.push_back(copier.Take(wanted[i], readings[i]));
      }
    }
    for (const Copy& copy : copies) Decode(copy, readings[done++]);
  }
  return readings;
}

SeriesKey KeyOf(const ChildStore& child, const Part& part, size_t dimension) {
  return {child.name(), {part.chart->labels, part.dimensions[dimension].labels}};
}

}  // namespace gapless::forward
