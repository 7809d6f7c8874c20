#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/store/locks.h"
#include "common/store/read_view.h"
#include "common/store/repair/rebuild.h"
#include "common/store/write_txn.h"
#include "common/tables/disk.h"

namespace gapless::store {

struct StoreOptions {
  std::string name;
  std::function<uint64_t()> random;  // For store and run ids.
  std::function<Time()> wall_clock = [] { return Time(); };
  // The store collects samples under its own name, as a child does, so they exist nowhere else. It
  // keeps its id when it starts under another name, so that its parents can go on fetching what it
  // collected under the former one. Any other store takes a new id then.
  bool collects = false;
  CacheOptions cache;
  ParallelFor parallel_for = SerialFor;
  // Called now and then while a migration or a repair reads the whole store.
  RebuildProgress report_progress;
};

struct StoreStats {
  StoreId store_id{};
  RunId run_id{};
  Revision revision{};
  uint64_t commits = 0;
  uint64_t failures = 0;
  size_t charts = 0;
  size_t series = 0;
  size_t unindexed_parts = 0;
  uint64_t unloaded_parts = 0;  // Since the store was last opened.
  size_t head_bytes = 0;
  uint64_t written_bytes = 0;  // By this process.
  bool is_read_only = false;
  absl::Status fault;   // Why writes fail.
  absl::Status damage;  // Found, and not repaired yet.
  Repairs repairs;
};

// The samples and the replication state of any number of children. One lock guards all that is in
// memory, and a commit holds it until its sync, so nothing unsynced is ever seen. Safe from any
// thread.
class Store {
 public:
  // `disk` must outlive the store.
  static absl::StatusOr<std::unique_ptr<Store>> Open(tables::Disk& disk, StoreOptions options);
  ~Store();

  // Both wait for the lock, and fail only while the store can be neither written nor read.
  absl::StatusOr<ReadView> Read();
  absl::StatusOr<WriteTxn> Write();

  // Never waits for the disk.
  StoreStats stats() const;

  // The queue gets kReloaded, which it also starts with, and kCleared with each child's id. Use it
  // only with a view.
  std::shared_ptr<EventQueue> Watch();
  // `listener` is called with the lock held, after each commit and each reload.
  void OnChange(std::function<void()> listener);

  // If the damage that was met is a few bad blocks, sets them aside and records what they held.
  // Transactions go on meanwhile, and it needs no free space.
  void SetAsideBadBlocks();

  // Repairs a store that has met damage, or reopens one whose writes fail if they would succeed
  // now. Returns whether it tried either. A repair is slow, and Read and Write fail meanwhile.
  bool Recover();

  // Closes the tables and opens them again, which ends every pointer into the store.
  absl::Status Reopen();

  // Both are slow, and let transactions go on.
  absl::Status Reclaim(const tables::KeyRange& keys);
  absl::Status Backup(const std::filesystem::path& directory);

 private:
  friend class ReadView;
  friend class Snapshot;
  friend class WriteTxn;

  struct Loaded {
    std::unique_ptr<tables::Tables> tables;
    std::unique_ptr<Contents> contents;
  };

  Store(tables::Disk& disk, StoreOptions options) : disk_(disk), options_(std::move(options)) {}

  // `damage` is what was met, if the tables are to be repaired.
  absl::StatusOr<Loaded> Load(tables::Disk::Opened opened, const absl::Status& damage = {}) const;
  absl::StatusOr<Loaded> OpenAndLoad(const absl::Status& damage = {});
  void BeginRun(StoreState& state) const;
  absl::Status RepairDamage() ABSL_LOCKS_EXCLUDED(mutex_);

  // Leaves the store without contents, for `reason`, and gives its tables.
  std::unique_ptr<tables::Tables> Unload(const absl::Status& reason)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Install(absl::StatusOr<Loaded> loaded) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Reload() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReloadAfterFailure() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteCommit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteFailure(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteReadFailure(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PublishStats() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  tables::Disk& disk_;
  const StoreOptions options_;

  // The locks are taken in the order in which they stand here.
  Mutex recover_mutex_;
  // The damage that was last found to need a salvage.
  absl::Status needs_salvage_ ABSL_GUARDED_BY(recover_mutex_);

  FairMutex mutex_;
  std::unique_ptr<Contents> contents_ ABSL_GUARDED_BY(mutex_);
  absl::Status open_fault_ ABSL_GUARDED_BY(mutex_);  // Why there are no contents.
  uint64_t commits_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t written_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_failure_ ABSL_GUARDED_BY(mutex_);
  absl::Status damage_ ABSL_GUARDED_BY(mutex_);
  Listeners<EventQueue> watchers_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> listener_ ABSL_GUARDED_BY(mutex_);

  // Slow work on the disk shares it, in place of `mutex_`, to keep the tables open.
  SharedMutex tables_mutex_;
  absl::StatusOr<std::unique_ptr<tables::Tables>> tables_ ABSL_GUARDED_BY(tables_mutex_);
  std::atomic<bool> is_copying_tables_ = false;
  // Moves whenever blocks may have gone from under a Snapshot.
  std::atomic<uint64_t> repair_epoch_ = 0;

  mutable Mutex stats_mutex_;
  StoreStats stats_ ABSL_GUARDED_BY(stats_mutex_);
};

}  // namespace gapless::store
