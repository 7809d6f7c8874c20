// How a ReceiverLedger is loaded and saved.
#include <algorithm>

#include "common/base/log.h"
#include "common/base/status.h"
#include "parent-svc/forward/receiver_ledger.h"

namespace gapless::forward {

absl::StatusOr<std::unique_ptr<ReceiverLedger>> ReceiverLedger::Open(
    std::unique_ptr<tables::Disk> disk, replication::CatchUp order, std::string url) {
  std::unique_ptr<ReceiverLedger> ledger(
      new ReceiverLedger(std::move(disk), order, std::move(url)));
  const MutexLock save_lock(ledger->save_mutex_);
  GAPLESS_RETURN_IF_ERROR(ledger->file_.Load(
      [&](uint64_t id, const Record& record) { return ledger->Restore(id, record); }));
  const MutexLock lock(ledger->mutex_);
  ledger->has_unsaved_totals_ = ledger->is_new_;
  return ledger;
}

absl::Status ReceiverLedger::Restore(uint64_t id, const Record& record) {
  const MutexLock lock(mutex_);
  is_new_ = false;
  last_id_ = std::max(last_id_, id);
  if (record.has_totals()) dropped_ = record.totals();
  if (record.has_child()) {
    Child& child = ChildOf(record.child().name());
    child.id = id;
    child.stats.counts = record.child();
  }
  if (!record.has_series()) return absl::OkStatus();
  const auto chart = Labels::FromPacked(record.series().chart());
  const auto dimension = Labels::FromPacked(record.series().dimension());
  if (!chart.ok() || !dimension.ok()) return absl::DataLossError("the ledger has bad labels");
  Entry entry{.id = id};
  for (const store::v1::ForwardSpan& stored : record.series().spans()) {
    GAPLESS_ASSIGN_OR_RETURN(Span span, GetSpan(stored));
    entry.ledger.Restore(std::move(span));
  }
  const auto [it, is_added] =
      entries_.try_emplace({record.series().child(), {*chart, *dimension}}, std::move(entry));
  if (!is_added) return absl::DataLossError("the ledger has a series twice");
  Index(it);
  return absl::OkStatus();
}

LedgerFile::Changes ReceiverLedger::DrainChanges() {
  const MutexLock lock(mutex_);
  LedgerFile::Changes changes;
  for (const auto& [id, series] : std::exchange(unsaved_entries_, {})) {
    std::optional<Record>& record = changes[id];
    const auto it = entries_.find(series);
    if (it == entries_.end() || it->second.id != id) continue;
    store::v1::ForwardSeries& stored = *record.emplace().mutable_series();
    stored.set_child(series.child);
    stored.set_chart(std::string(series.name.chart.packed()));
    stored.set_dimension(std::string(series.name.dimension.packed()));
    for (const Span& span : it->second.ledger.Spans()) PutSpan(span, *stored.add_spans());
  }
  for (const auto& [id, name] : std::exchange(unsaved_children_, {})) {
    std::optional<Record>& record = changes[id];
    const auto it = children_.find(name);
    if (it == children_.end() || it->second.id != id) continue;
    *record.emplace().mutable_child() = it->second.stats.counts;
  }
  if (std::exchange(has_unsaved_totals_, false)) *changes[0].emplace().mutable_totals() = dropped_;
  return changes;
}

absl::Status ReceiverLedger::SaveAndReclaim() {
  GAPLESS_RETURN_IF_ERROR(Save());
  const MutexLock save_lock(save_mutex_);
  return file_.Reclaim();
}

absl::Status ReceiverLedger::Save() {
  const MutexLock save_lock(save_mutex_);
  LedgerFile::Changes changes = DrainChanges();
  changes.merge(std::exchange(unwritten_, {}));
  if (changes.empty()) return absl::OkStatus();
  absl::Status status = file_.Write(changes);
  if (!status.ok()) {
    unwritten_ = std::move(changes);
    status = absl::UnavailableError("cannot write the receiver's ledger: " + MessageOf(status));
    LogWarn("cannot forward, and will try again", {{"url", url_}, {"reason", status}});
  }
  const MutexLock lock(mutex_);
  return fault_ = status;
}

}  // namespace gapless::forward
