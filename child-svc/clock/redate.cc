#include "child-svc/clock/redate.h"

#include <utility>

#include "common/base/status.h"

namespace gapless::child {
namespace {

constexpr std::string_view kOrigin = "redated";

struct Position {
  PartId part{};
  Time after = kAllTime.after;
};

void AddTo(WriteBatch& batch, const store::Part& part, const Columns& columns, Millis correction) {
  batch.descriptions.push_back({part.chart().labels, part.chart().metadata});
  for (const auto& [dimension, points, payloads] : columns) {
    batch.payloads.Add(payloads);
    const auto series = static_cast<uint32_t>(batch.series.size());
    batch.series.push_back({part.chart().labels, part.dimensions()[dimension].labels});
    for (const Point point : points) {
      batch.samples.push_back({series, {point.time + correction, point.bits}});
    }
  }
}

// Empty at the end.
absl::StatusOr<WriteBatch> ReadNext(const store::ChildStore& child, Position& at) {
  const Millis correction = child.state().undated.value().correction.value();
  WriteBatch batch;
  while (at.part < child.state().next_part_id && batch.samples.size() < kBatchSamples / 2 &&
         !batch.IsFull()) {
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child.catalog().Find(at.part));
    if (part == nullptr || at.after >= part->extent().before) {
      at = {store::After(at.part)};
      continue;
    }
    const Time end = part->extent().before;
    GAPLESS_ASSIGN_OR_RETURN(
        const store::PartSlice slice,
        child.Read(*part, {at.after, end}, end, {.samples = kBatchSamples / 2}));
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, slice.Decode());
    AddTo(batch, *part, columns, correction);
    at.after = slice.covered.before;
  }
  return batch;
}

}  // namespace

absl::Status Redate(store::Store& store, const std::string& from, const std::string& own_child,
                    SampleSink& sink) {
  for (Position at;;) {
    WriteBatch batch;
    {
      GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
      const store::ChildStore* child = view.Find(from);
      if (child == nullptr || !child->state().undated) return absl::OkStatus();
      GAPLESS_ASSIGN_OR_RETURN(batch, ReadNext(*child, at));
    }
    if (batch.samples.empty()) break;
    GAPLESS_RETURN_IF_ERROR(sink.Write(batch, kOrigin).status());
  }
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  store::ChildStore* child = transaction.Find(from);
  if (child == nullptr || !child->state().undated) return absl::OkStatus();
  const Millis correction = child->state().undated->correction.value();
  if (const Time until = child->state().evicted_until; until > child->extent().after) {
    transaction.FindOrAdd(own_child).AddNamelessLoss(
        {child->extent().after + correction, until + correction}, GapReason::kEvicted);
  }
  transaction.Remove(*child);
  return transaction.Commit();
}

}  // namespace gapless::child
