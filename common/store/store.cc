#include "common/store/store.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/store/format/load.h"
#include "common/store/format/records.h"
#include "common/store/repair/holes.h"
#include "common/store/repair/repairer.h"
#include "common/tables/overlay.h"

namespace gapless::store {
namespace {

// The retention's clock is saved each minute, but lags after a time without power.
Time LastSignOfLife(const Contents& contents) {
  const StoreState& state = contents.state;
  if (state.runs.empty()) return {};
  Time last = std::max(state.retention_time, state.runs.back().started);
  if (const auto own = contents.children.find(state.name); own != contents.children.end()) {
    last = std::max(last, own->second.extent().before);
  }
  return last;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(tables::Disk& disk, StoreOptions options) {
  std::unique_ptr<Store> store(new Store(disk, std::move(options)));
  absl::Status status;
  {
    const ExclusiveLock lock(store->mutex_);
    store->Reload();
    status = store->open_fault_;
  }
  // Each file with bad blocks may take a round of its own.
  for (absl::Status met; !store->stats().damage.ok() && store->stats().damage != met;) {
    met = store->stats().damage;
    status = store->RepairDamage();
  }
  GAPLESS_RETURN_IF_ERROR(status);
  return store;
}

// The contents point into the tables.
Store::~Store() { contents_.reset(); }

absl::StatusOr<ReadView> Store::Read() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  mutex_.Lock();
  if (contents_) return ReadView(*this, *contents_);
  absl::Status fault = open_fault_;
  mutex_.Unlock();
  return fault;
}

absl::StatusOr<WriteTxn> Store::Write() {
  GAPLESS_ASSIGN_OR_RETURN(ReadView view, Read());
  return WriteTxn(std::move(view));
}

StoreStats Store::stats() const {
  const MutexLock lock(stats_mutex_);
  return stats_;
}

std::shared_ptr<EventQueue> Store::Watch() {
  const ExclusiveLock lock(mutex_);
  std::shared_ptr<EventQueue> events = watchers_.Add();
  events->Push(Event::kReloaded);
  return events;
}

void Store::OnChange(std::function<void()> listener) {
  const ExclusiveLock lock(mutex_);
  listener_ = std::move(listener);
}

absl::Status Store::Reclaim(const tables::KeyRange& keys) {
  absl::Status status;
  {
    const SharedLock lock(tables_mutex_);
    GAPLESS_RETURN_IF_ERROR(tables_.status());
    status = (*tables_)->Reclaim(keys.table, keys.begin, keys.end);
  }
  if (!status.ok()) {
    const ExclusiveLock lock(mutex_);
    NoteReadFailure(status);
  }
  return status;
}

absl::Status Store::Backup(const std::filesystem::path& directory) {
  return disk_.Backup(directory, [this](const std::filesystem::path& path) {
    const SharedLock lock(tables_mutex_);
    is_copying_tables_ = true;
    absl::Status status = tables_.ok() ? (*tables_)->Backup(path) : tables_.status();
    is_copying_tables_ = false;
    return status;
  });
}

void Store::SetAsideBadBlocks() {
  const MutexLock recovering(recover_mutex_);
  const absl::Status damage = stats().damage;
  if (damage.ok() || damage == needs_salvage_) return;
  {
    const SharedLock lock(tables_mutex_);
    if (!tables_.ok()) return;
    if ((*tables_)->Diagnose(damage) == tables::Diagnosis::kNeedsSalvage) {
      needs_salvage_ = damage;
      return;
    }
  }
  std::vector<tables::KeyRange> holes;
  {
    absl::StatusOr<WriteTxn> transaction = Write();
    if (!transaction.ok()) return;
    mutex_.AssertHeld();
    damage_ = absl::OkStatus();
    ++repair_epoch_;
    if (const absl::Status status = RepairHoles(*contents_); !status.ok()) {
      return transaction->Abandon(status);
    }
    PublishStats();
    if (!transaction->writable().ok() || !transaction->Commit().ok()) return;
    holes = contents_->tables.SkipBadBlocks();
    contents_->tables.NoteHolesRecorded();
  }
  // Otherwise the next run would meet the same blocks, and a backup would copy them.
  constexpr uint64_t kRoomForACompaction = uint64_t{256} << 20;
  if (disk_.FreeBytes().value_or(0) < kRoomForACompaction) return;
  for (const tables::KeyRange& hole : holes) Reclaim(hole).IgnoreError();
}

absl::Status Store::Reopen() {
  const MutexLock recovering(recover_mutex_);
  if (is_copying_tables_) return absl::UnavailableError("a backup is being written");
  const ExclusiveLock lock(mutex_);
  Reload();
  return contents_ ? absl::OkStatus() : open_fault_;
}

bool Store::Recover() {
  const MutexLock recovering(recover_mutex_);
  const StoreStats now = stats();
  if ((now.fault.ok() && now.damage.ok()) || !disk_.AcceptsWrites()) return false;
  // A reopen would wait for the backup with the store's lock held.
  if (is_copying_tables_) return false;
  if (now.damage.ok()) {
    const ExclusiveLock lock(mutex_);
    Reload();
  } else {
    RepairDamage().IgnoreError();  // It shows in stats().
  }
  return true;
}

// Without contents there are no transactions, so nothing else touches the disk meanwhile.
absl::Status Store::RepairDamage() {
  absl::Status damage;
  {
    const ExclusiveLock lock(mutex_);
    damage = damage_;
    Install(
        absl::UnavailableError("the store is being repaired after damage: " + MessageOf(damage)));
  }
  const bool needs_salvage = disk_.Diagnose(damage) == tables::Diagnosis::kNeedsSalvage;
  absl::Status status = needs_salvage ? disk_.Salvage(options_.collects) : absl::OkStatus();
  absl::StatusOr<Loaded> loaded =
      OpenAndLoad(needs_salvage && status.ok() ? damage : absl::OkStatus());
  if (status.ok()) status = loaded.status();

  const ExclusiveLock lock(mutex_);
  last_failure_ = status.ok() ? damage
                              : absl::UnavailableError(absl::StrCat(
                                    "the store is damaged (", damage.message(),
                                    ") and cannot be repaired now: ", status.message()));
  if (status.ok()) damage_ = absl::OkStatus();
  if (!needs_salvage && absl::IsDataLoss(status)) damage_ = status;
  Install(loaded.ok() ? std::move(loaded) : last_failure_);
  return open_fault_;
}

absl::StatusOr<Store::Loaded> Store::Load(tables::Disk::Opened opened,
                                          const absl::Status& damage) const {
  GAPLESS_ASSIGN_OR_RETURN(const RebuildNeed need, FindRebuildNeed(*opened.tables));
  if (need != RebuildNeed::kNone || !damage.ok()) {
    if (need == RebuildNeed::kRepair || !damage.ok()) GAPLESS_RETURN_IF_ERROR(opened.write_fault);
    // A backup of an earlier format, or such a store on a full disk, can still be served.
    if (!opened.write_fault.ok()) {
      opened.tables = tables::WithWritesInMemory(std::move(opened.tables));
    }
    GAPLESS_RETURN_IF_ERROR(
        Rebuild(*opened.tables, {.cause = damage,
                                 .own_child = options_.collects ? options_.name : "",
                                 .begin_run = [this](StoreState& state) { BeginRun(state); },
                                 .may_repair = opened.write_fault.ok(),
                                 .cache = options_.cache,
                                 .report = options_.report_progress}));
  }

  tables::Tables& tables = *opened.tables;
  auto contents = std::make_unique<Contents>(tables, options_.cache);
  contents->parallel_for = options_.parallel_for;
  StoreState& state = contents->state;
  tables::WriteBuffer& buffer = contents->commit.buffer;
  contents->write_fault = opened.write_fault;
  state.is_read_only = opened.is_read_only;
  GAPLESS_RETURN_IF_ERROR(LoadContents(*contents));
  GAPLESS_ASSIGN_OR_RETURN(contents->repairs, ReadRepairs(buffer));
  const bool may_write = opened.write_fault.ok();
  if (may_write) {
    const Time down_since = LastSignOfLife(*contents);
    BeginRun(state);
    state.runs.back().down_since = down_since;
  }
  GAPLESS_RETURN_IF_ERROR(RepairHoles(*contents));
  if (may_write) {
    StageIdentity(state, buffer);
    GAPLESS_RETURN_IF_ERROR(contents->Commit());
    tables.NoteHolesRecorded();
  } else if (state.is_read_only) {
    // A backup must not pass for the run that it was taken from, which may still be going on.
    BeginRun(state);
  } else if (state.runs.empty() || state.name != options_.name) {
    return opened.write_fault;
  }
  return Loaded{std::move(opened.tables), std::move(contents)};
}

absl::StatusOr<Store::Loaded> Store::OpenAndLoad(const absl::Status& damage) {
  GAPLESS_ASSIGN_OR_RETURN(tables::Disk::Opened opened, disk_.Open());
  absl::StatusOr<Loaded> loaded = Load(std::move(opened), damage);
  if (loaded.ok() || absl::IsDataLoss(loaded.status())) return loaded;
  // If it was the run's first write that failed, the disk now opens for reading.
  GAPLESS_ASSIGN_OR_RETURN(opened, disk_.Open());
  if (opened.write_fault.ok()) return loaded;
  return Load(std::move(opened), damage);
}

void Store::BeginRun(StoreState& state) const {
  if (state.runs.empty() || (state.name != options_.name && !options_.collects)) {
    state.store_id = StoreId{options_.random()};
    state.runs.clear();
  }
  state.name = options_.name;
  if (state.runs.size() == kMaxRuns) state.runs.erase(state.runs.begin());
  state.runs.push_back({RunId{options_.random()}, state.revision, options_.wall_clock()});
}

std::unique_ptr<tables::Tables> Store::Unload(const absl::Status& reason) {
  contents_.reset();
  open_fault_ = reason;
  const ExclusiveLock lock(tables_mutex_);
  ++repair_epoch_;
  return std::exchange(tables_, reason).value_or(nullptr);
}

void Store::Install(absl::StatusOr<Loaded> loaded) {
  if (loaded.ok()) {
    contents_ = std::move(loaded->contents);
    open_fault_ = absl::OkStatus();
    const ExclusiveLock lock(tables_mutex_);
    tables_ = std::move(loaded->tables);
  } else {
    NoteFailure(loaded.status());
    Unload(loaded.status());
  }
  watchers_.Push(Event::kReloaded);
  PublishStats();
}

void Store::Reload() {
  if (contents_) contents_->tables.StopReclaiming();
  Unload(absl::UnavailableError("the store is being reopened"));
  Install(OpenAndLoad());
}

void Store::ReloadAfterFailure() {
  ++failures_;
  if (!contents_->write_fault.ok()) {
    // Nothing was written, so the tables need no reopening.
    tables::Disk::Opened opened{.write_fault = contents_->write_fault,
                                .is_read_only = contents_->state.is_read_only};
    opened.tables = Unload(opened.write_fault);
    return Install(Load(std::move(opened)));
  }
  Reload();
  // Until the repair, each write would meet the same damage and cost another reopen.
  if (!contents_ || !contents_->write_fault.ok() || !absl::IsDataLoss(last_failure_)) return;
  contents_->write_fault = last_failure_;
  PublishStats();
}

void Store::NoteCommit() {
  PendingCommit& commit = contents_->commit;
  ++commits_;
  written_bytes_ += commit.buffer.put_bytes() - contents_->counted_bytes;
  contents_->counted_bytes = commit.buffer.put_bytes();
  for (const ChildId child : std::exchange(commit.cleared_children, {})) {
    watchers_.Push(Event::kCleared, child);
  }
  PublishStats();
}

void Store::NoteFailure(const absl::Status& cause) {
  last_failure_ = cause;
  if (absl::IsDataLoss(cause)) damage_ = cause;
}

void Store::NoteReadFailure(const absl::Status& cause) {
  NoteFailure(cause);
  PublishStats();
}

void Store::PublishStats() {
  StoreStats stats{.commits = commits_,
                   .failures = failures_,
                   .written_bytes = written_bytes_,
                   .fault = open_fault_,
                   .damage = damage_};
  if (contents_) {
    stats.store_id = contents_->state.store_id;
    stats.run_id = contents_->state.runs.back().id;
    stats.revision = contents_->state.revision;
    stats.fault = contents_->write_fault;
    stats.is_read_only = contents_->state.is_read_only;
    stats.repairs = contents_->repairs;
    stats.charts = contents_->sizes.charts;
    stats.series = contents_->sizes.series;
    stats.unindexed_parts = contents_->sizes.unindexed_parts;
    stats.unloaded_parts = contents_->cache.unloaded();
    stats.head_bytes = contents_->sizes.head_bytes;
  }
  {
    const MutexLock lock(stats_mutex_);
    if (!contents_) stats.repairs = std::move(stats_.repairs);
    stats_ = std::move(stats);
  }
  if (listener_) listener_();
}

}  // namespace gapless::store
