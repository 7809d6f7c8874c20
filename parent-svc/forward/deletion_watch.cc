#include "parent-svc/forward/deletion_watch.h"

#include <algorithm>
#include <utility>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/replication/upstream.h"
#include "parent-svc/forward/series_reader.h"

namespace gapless::forward {
namespace {

bool IsBeingErased(const store::ChildStore& child) {
  const store::Erasure& erasure = child.state().erasure;
  return erasure.next || erasure.has_labels_in_files;
}

}  // namespace

std::vector<TimeRange> DeletionWatch::Known::Of(const SeriesKey& series) const {
  const auto it = by_child_.find(series.child);
  return it == by_child_.end() ? std::vector<TimeRange>() : DeletedOf(series, it->second);
}

void DeletionWatch::Known::RemoveFrom(SeriesRun& run) const {
  for (const TimeRange range : Of(run.series)) {
    std::erase_if(run.points, [&](const Point& point) { return range.Contains(point.time); });
  }
}

DeletionWatch::DeletionWatch(store::Store& store, ReceiverLedger& ledger, ReceiverState& state,
                             std::filesystem::path refusals)
    : store_(store), ledger_(ledger), state_(state), refusals_(std::move(refusals)) {
  for (const ReceiverLedger::ChildStats& child : ledger.stats().children) {
    erased_[child.counts.name()] = child.counts.erased_deletions();
  }
  Refresh();
}

std::shared_ptr<const DeletionWatch::Known> DeletionWatch::known() const {
  const MutexLock lock(mutex_);
  return known_;
}

std::shared_ptr<const DeletionWatch::Known> DeletionWatch::Refresh() {
  const absl::StatusOr<store::ReadView> view = store_.Read();
  const MutexLock lock(mutex_);
  if (!view.ok()) return known_;
  std::vector<const store::ChildStore*> concerned;
  bool has_news = false;
  for (const auto& [name, child] : view->children()) {
    const Decisions& decisions = child.state().decisions;
    if (decisions.deletions.empty() || replication::UpstreamOf(child).forgotten) continue;
    concerned.push_back(&child);
    const auto old = known_->by_child_.find(name);
    has_news |= old == known_->by_child_.end() ||
                old->second.HashOfDeletions() != decisions.HashOfDeletions();
  }
  if (!has_news && concerned.size() == known_->by_child_.size()) return known_;
  auto known = std::make_shared<Known>();
  for (const store::ChildStore* child : concerned) {
    known->by_child_[child->name()] = child->state().decisions;
  }
  // A probe would send it again.
  if (const auto newest = state_.NewestTaken(); newest && !known->Of(newest->series).empty()) {
    state_.ForgetNewestTaken();
  }
  return known_ = std::move(known);
}

std::map<std::string, uint64_t> DeletionWatch::Unerased() const {
  const MutexLock lock(mutex_);
  std::map<std::string, uint64_t> unerased;
  for (const auto& [name, decisions] : known_->by_child_) {
    const auto it = erased_.find(name);
    const uint64_t hash = decisions.HashOfDeletions();
    if (it == erased_.end() || it->second != hash) unerased[name] = hash;
  }
  return unerased;
}

bool DeletionWatch::is_erasing() const { return !Unerased().empty(); }

absl::Status DeletionWatch::Tick(store::Store& own) {
  Refresh();
  std::map<std::string, uint64_t> due = Unerased();
  if (due.empty()) return absl::OkStatus();
  const std::shared_ptr<const Known> deletions = known();
  // Until both stores have erased them, the series could come into the ledger again.
  for (store::Store* store : {&store_, &own}) {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store->Read());
    std::erase_if(due, [&](const auto& entry) {
      const store::ChildStore* child = view.Find(entry.first);
      return child != nullptr &&
             (IsBeingErased(*child) || child->state().decisions.HashOfDeletions() != entry.second);
    });
  }
  if (due.empty()) return absl::OkStatus();
  for (const auto& [child, hash] : due) GAPLESS_RETURN_IF_ERROR(EraseFromLedger(child, *deletions));
  GAPLESS_RETURN_IF_ERROR(ledger_.SaveAndReclaim());
  RemoveTree(refusals_);
  for (const auto& [child, hash] : due) {
    ledger_.EditChild(child, [erased = hash](store::v1::ForwardChild& stored) {
      stored.set_erased_deletions(erased);
    });
    const MutexLock lock(mutex_);
    erased_[child] = hash;
  }
  return ledger_.Save();
}

absl::Status DeletionWatch::EraseFromLedger(const std::string& child, const Known& known) {
  for (const SeriesKey& series : ledger_.SeriesOf(child)) {
    std::vector<TimeRange> deleted = known.Of(series);
    if (deleted.empty()) continue;
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    const store::ChildStore* held = view.Find(child);
    GAPLESS_ASSIGN_OR_RETURN(
        const auto found, held == nullptr ? std::nullopt : held->catalog().FindSeries(series.name));
    // A span may be wider than its samples, and must not keep the labels of a series that has none.
    if (!found) deleted = {kAllTime};
    for (const TimeRange range : deleted) ledger_.Erase(series, range);
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
