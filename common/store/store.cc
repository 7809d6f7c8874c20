#include "common/store/store.h"

#include "common/base/status.h"
#include "common/store/format/records.h"
#include "common/store/repair/repair.h"

namespace gapless {

Store::Contents::Contents(Disk::Opened opened)
    : tables(std::move(opened.tables)),
      write_fault(std::move(opened.write_fault)),
      store_state(*tables) {
  store_state.is_read_only = opened.is_read_only;
}

Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Disk& disk, StoreOptions options) {
  std::unique_ptr<Store> store(new Store(disk, std::move(options)));
  store->Reload();
  // Each file with bad blocks may take a round of its own.
  for (absl::Status met; !store->damage_.ok() && store->damage_ != met;) {
    met = store->damage_;
    store->RepairDamage().IgnoreError();  // It is in `open_fault_`.
  }
  GAPLESS_RETURN_IF_ERROR(store->open_fault_);
  return store;
}

Store::Loaded Store::Read(Disk::Opened opened, const absl::Status& damage) const {
  auto contents = std::make_unique<Contents>(std::move(opened));
  StoreState& store_state = contents->store_state;
  GAPLESS_ASSIGN_OR_RETURN(const bool awaits_repair, AwaitsRepair(*contents->tables));
  if (awaits_repair || !damage.ok()) {
    GAPLESS_RETURN_IF_ERROR(contents->write_fault);
    GAPLESS_RETURN_IF_ERROR(
        Repair(*contents->tables, damage, [this](StoreState& repaired) { StageRun(repaired); }));
  }
  GAPLESS_ASSIGN_OR_RETURN(contents->children, Load(*contents->tables, store_state));
  GAPLESS_ASSIGN_OR_RETURN(contents->repairs, ReadRepairs(store_state.buffer));
  const bool may_write = contents->write_fault.ok();
  if (may_write) StageRun(store_state);
  GAPLESS_ASSIGN_OR_RETURN(const auto repairs, RepairHoles(*contents->tables, store_state,
                                                           contents->children, may_write));
  if (repairs) contents->repairs = *repairs;
  if (may_write) {
    for (ChildStore* child : std::exchange(store_state.edited_children, {})) child->Save();
    if (repairs) StageCounters(store_state);
    GAPLESS_RETURN_IF_ERROR(store_state.buffer.Commit());
    contents->tables->NoteHolesRecorded();
  } else if (store_state.is_read_only) {
    // A backup must not pass for the run that it was taken from, which may still be going on.
    BeginRun(store_state);
  } else if (store_state.runs.empty() || store_state.name != options_.name) {
    return contents->write_fault;
  }
  return contents;
}

Store::Loaded Store::OpenAndRead(const absl::Status& damage) {
  GAPLESS_ASSIGN_OR_RETURN(Disk::Opened opened, disk_.Open());
  Loaded loaded = Read(std::move(opened), damage);
  if (loaded.ok() || absl::IsDataLoss(loaded.status())) return loaded;
  // If it was the run's first write that failed, the disk now opens for reading.
  GAPLESS_ASSIGN_OR_RETURN(opened, disk_.Open());
  if (opened.write_fault.ok()) return loaded;
  return Read(std::move(opened), damage);
}

void Store::StageRun(StoreState& store_state) const {
  BeginRun(store_state);
  StageIdentity(store_state);
}

void Store::BeginRun(StoreState& store_state) const {
  if (store_state.runs.empty() ||
      (store_state.name != options_.name && !options_.keeps_id_when_renamed)) {
    store_state.store_id = StoreId{options_.random()};
    store_state.runs.clear();
  }
  store_state.name = options_.name;
  if (store_state.runs.size() == kMaxRuns) store_state.runs.erase(store_state.runs.begin());
  store_state.runs.push_back(
      {RunId{options_.random()}, store_state.revision, options_.wall_clock()});
}

void Store::Install(Loaded loaded) {
  if (!loaded.ok()) NoteFailure(loaded.status());
  {
    const std::lock_guard lock(tables_mutex_);
    open_fault_ = loaded.status();
    contents_ = loaded.ok() ? *std::move(loaded) : nullptr;
  }
  ++generation_;
  Changed();
}

void Store::Reload() {
  if (contents_) contents_->tables->StopReclaiming();
  {
    const std::lock_guard lock(tables_mutex_);
    contents_.reset();
    open_fault_ = absl::UnavailableError("the store is being reopened");
  }
  Install(OpenAndRead());
}

void Store::ReloadAfterFailure() {
  ++failures_;
  if (contents_->write_fault.ok()) {
    Reload();
    // Until the repair, each write would meet the same damage and cost another reopen.
    if (!contents_ || !contents_->write_fault.ok() || !absl::IsDataLoss(last_failure_)) return;
    contents_->write_fault = last_failure_;
    Changed();
    return;
  }
  // Nothing was written, so the tables need no reopening.
  Disk::Opened opened{.write_fault = contents_->write_fault,
                      .is_read_only = contents_->store_state.is_read_only};
  {
    const std::lock_guard lock(tables_mutex_);
    opened.tables = std::move(contents_->tables);
    contents_.reset();
    open_fault_ = opened.write_fault;
  }
  Install(Read(std::move(opened)));
}

// Without contents there are no transactions, so nothing else touches the disk meanwhile.
absl::Status Store::RepairDamage() {
  std::unique_lock lock(mutex_);
  const absl::Status damage = damage_;
  Install(absl::UnavailableError("the store is being repaired after damage: " + MessageOf(damage)));
  lock.unlock();
  const bool needs_salvage = disk_.Diagnose(damage) == Diagnosis::kNeedsSalvage;
  absl::Status status = needs_salvage ? disk_.Salvage() : absl::OkStatus();
  Loaded loaded = OpenAndRead(needs_salvage && status.ok() ? damage : absl::OkStatus());
  if (status.ok()) status = loaded.status();

  lock.lock();
  last_failure_ = status.ok() ? damage
                              : absl::UnavailableError(absl::StrCat(
                                    "the store is damaged (", damage.message(),
                                    ") and cannot be repaired now: ", status.message()));
  if (status.ok()) damage_ = absl::OkStatus();
  if (!needs_salvage && absl::IsDataLoss(status)) damage_ = status;
  Install(loaded.ok() ? std::move(loaded) : last_failure_);
  return open_fault_;
}

void Store::NoteFailure(const absl::Status& cause) {
  last_failure_ = cause;
  if (absl::IsDataLoss(cause)) damage_ = cause;
}

void Store::Changed() {
  StoreStats stats{.commits = commits_,
                   .failures = failures_,
                   .written_bytes = written_bytes_,
                   .fault = open_fault_,
                   .damage = damage_};
  if (contents_) {
    stats.store_id = contents_->store_state.store_id;
    stats.run_id = contents_->store_state.runs.back().id;
    stats.revision = contents_->store_state.revision;
    stats.fault = contents_->write_fault;
    stats.is_read_only = contents_->store_state.is_read_only;
    stats.repairs = contents_->repairs;
    for (const auto& [name, child] : contents_->children) {
      stats.charts += child->catalog().chart_count();
      stats.series += child->catalog().series_count();
      stats.head_bytes += child->head().bytes();
    }
  }
  {
    const std::lock_guard lock(stats_mutex_);
    if (!contents_) stats.repairs = std::move(stats_.repairs);
    stats_ = std::move(stats);
  }
  if (listener_) listener_();
}

StoreStats Store::stats() const {
  const std::lock_guard lock(stats_mutex_);
  return stats_;
}

void Store::OnChange(std::function<void()> listener) {
  const std::lock_guard lock(mutex_);
  listener_ = std::move(listener);
}

absl::StatusOr<WriteTxn> Store::Begin() {
  std::unique_lock lock(mutex_);
  if (!contents_) return open_fault_;
  return WriteTxn(*this, std::move(lock));
}

void Store::SetAsideBadBlocks() {
  const std::lock_guard recovering(recover_mutex_);
  const absl::Status damage = stats().damage;
  if (damage.ok() || damage == needs_salvage_) return;
  {
    const std::shared_lock lock(tables_mutex_);
    if (!contents_) return;
    if (contents_->tables->Diagnose(damage) == Diagnosis::kNeedsSalvage) {
      needs_salvage_ = damage;
      return;
    }
  }
  std::vector<KeyRange> holes;
  {
    absl::StatusOr<WriteTxn> transaction = Begin();
    if (!transaction.ok()) return;
    Tables& tables = *contents_->tables;
    const bool may_write = transaction->writable().ok();
    damage_ = absl::OkStatus();
    const auto repairs =
        RepairHoles(tables, contents_->store_state, contents_->children, may_write);
    if (!repairs.ok()) return transaction->Abandon(repairs.status());
    if (*repairs) contents_->repairs = **repairs;
    Changed();
    if (!may_write || !transaction->Commit().ok()) return;
    holes = tables.SkipBadBlocks();
    tables.NoteHolesRecorded();
  }
  // Otherwise the next run would meet the same blocks, and a backup would copy them.
  constexpr uint64_t kRoomForACompaction = uint64_t{256} << 20;
  if (disk_.FreeBytes().value_or(0) < kRoomForACompaction) return;
  for (const KeyRange& hole : holes) Reclaim(hole.table, hole.begin, hole.end).IgnoreError();
}

bool Store::Recover() {
  const std::lock_guard recovering(recover_mutex_);
  const StoreStats now = stats();
  if ((now.fault.ok() && now.damage.ok()) || !disk_.AcceptsWrites()) return false;
  // A reopen would wait for the backup with the store's lock held.
  if (is_copying_tables_) return false;
  if (now.damage.ok()) {
    const std::lock_guard lock(mutex_);
    Reload();
  } else {
    RepairDamage().IgnoreError();  // It shows in stats().
  }
  return true;
}

absl::Status Store::Reclaim(Table table, std::string_view begin, std::string_view end) {
  std::shared_lock tables_lock(tables_mutex_);
  if (!contents_) return open_fault_;
  absl::Status status = contents_->tables->Reclaim(table, begin, end);
  tables_lock.unlock();
  if (!status.ok()) {
    const std::lock_guard lock(mutex_);
    NoteFailure(status);
    Changed();
  }
  return status;
}

absl::Status Store::Backup(const std::filesystem::path& directory) {
  return disk_.Backup(directory, [this](const std::filesystem::path& path) {
    const std::shared_lock lock(tables_mutex_);
    is_copying_tables_ = true;
    absl::Status status = contents_ ? contents_->tables->Backup(path) : open_fault_;
    is_copying_tables_ = false;
    return status;
  });
}

}  // namespace gapless
