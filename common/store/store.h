#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/store/fair_mutex.h"
#include "common/store/format/load.h"
#include "common/store/repair/damage.h"
#include "common/tables/disk.h"

namespace gapless {

class WriteTxn;

struct StoreOptions {
  std::string name;
  std::function<uint64_t()> random;  // For store and run ids.
  std::function<Time()> wall_clock = [] { return Time(); };
  // Otherwise a store that starts under another name takes a new id. A child keeps its id, so that
  // its parents can go on fetching what it collected under the former name.
  bool keeps_id_when_renamed = false;
};

struct StoreStats {
  StoreId store_id{};
  RunId run_id{};
  Revision revision{};
  uint64_t commits = 0;
  uint64_t failures = 0;
  size_t charts = 0;
  size_t series = 0;
  size_t head_bytes = 0;
  uint64_t written_bytes = 0;  // By this process.
  bool is_read_only = false;
  absl::Status fault;   // Why writes fail.
  absl::Status damage;  // Found, and not repaired yet.
  Repairs repairs;
};

// The samples and the replication state of any number of children. One lock guards it all, and a
// commit holds it until its sync, so nothing unsynced is ever seen. Safe from any thread.
class Store {
 public:
  // `disk` must outlive the store.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Disk& disk, StoreOptions options);
  ~Store();

  // Waits for the lock. Fails only while the store can be neither written nor read.
  absl::StatusOr<WriteTxn> Begin();

  // Never waits for the disk.
  StoreStats stats() const;

  // `listener` is called with the lock held, after each commit and each reload.
  void OnChange(std::function<void()> listener);

  // If the damage that was met is a few bad blocks, sets them aside and records what they held.
  // Transactions go on meanwhile, and it needs no free space.
  void SetAsideBadBlocks();

  // Repairs a store that has met damage, or reopens one whose writes fail if they would succeed
  // now. Returns whether it tried either. A repair is slow, and Begin fails meanwhile.
  bool Recover();

  // Both are slow, and let transactions go on.
  absl::Status Reclaim(Table table, std::string_view begin, std::string_view end);
  absl::Status Backup(const std::filesystem::path& directory);

 private:
  friend class WriteTxn;

  struct Contents {
    explicit Contents(Disk::Opened opened);

    std::unique_ptr<Tables> tables;
    absl::Status write_fault;
    StoreState store_state;
    ChildStores children;
    Repairs repairs;
    uint64_t counted_bytes = 0;  // Of the staging's, in `written_bytes_`.
    // Whether each child was a replica when this run last saw to its nameplate.
    std::map<ChildId, bool> name_backups;
  };

  Store(Disk& disk, StoreOptions options) : disk_(disk), options_(std::move(options)) {}

  using Loaded = absl::StatusOr<std::unique_ptr<Contents>>;

  // `damage` is what was met, if the tables are to be repaired.
  Loaded Read(Disk::Opened opened, const absl::Status& damage = {}) const;
  Loaded OpenAndRead(const absl::Status& damage = {});
  void StageRun(StoreState& store_state) const;
  void BeginRun(StoreState& store_state) const;
  void Install(Loaded loaded);
  void Reload();
  void ReloadAfterFailure();
  absl::Status RepairDamage();
  void NoteFailure(const absl::Status& cause);
  void Changed();

  Disk& disk_;
  const StoreOptions options_;

  std::mutex recover_mutex_;  // Taken before the others.
  FairMutex mutex_;
  // Also held, after `mutex_`, to replace `contents_`. Alone, it keeps the tables open.
  std::shared_mutex tables_mutex_;
  std::atomic<bool> is_copying_tables_ = false;
  std::unique_ptr<Contents> contents_;
  absl::Status open_fault_;  // Why there are no contents.
  uint64_t generation_ = 0;
  uint64_t commits_ = 0;
  uint64_t failures_ = 0;
  uint64_t written_bytes_ = 0;
  absl::Status last_failure_;
  absl::Status damage_;
  absl::Status needs_salvage_;  // The damage that was last found to. Guarded by `recover_mutex_`.
  std::function<void()> listener_;

  mutable std::mutex stats_mutex_;
  StoreStats stats_;
};

// Holds the store's lock. Edits that are not committed by the end make the store reload itself
// from the disk, which ends the life of every Source.
class WriteTxn {
 public:
  WriteTxn(WriteTxn&&) = default;
  WriteTxn& operator=(WriteTxn&&) = delete;
  ~WriteTxn();

  // Pointers into the store last for as long as this stays the same.
  uint64_t generation() const { return store_.generation_; }
  // Nothing may be edited while it is an error.
  const absl::Status& writable() const { return store_.contents_->write_fault; }

  StoreState& store_state() const { return store_.contents_->store_state; }
  const ChildStores& children() const { return store_.contents_->children; }
  ChildStore* Find(std::string_view name) const;
  ChildStore& FindOrAdd(std::string_view name);
  // Leaves no trace of a child. Nothing may point to it any more.
  void Remove(ChildStore& child);

  // Syncs the edits so far, if there are any. After an error the transaction is of no more use.
  absl::Status Commit();

  // Tables::Discard, for a transaction without edits. It is abandoned after an error.
  absl::Status Discard(const KeyRange& range);

  // Gives up after `cause`. The store reloads itself when the transaction ends.
  void Abandon(const absl::Status& cause);
  // Tells the store of a read that failed and changed nothing, in case it met damage.
  void NoteReadFailure(const absl::Status& cause);

 private:
  friend class Store;

  WriteTxn(Store& store, std::unique_lock<FairMutex> lock)
      : store_(store), lock_(std::move(lock)) {}

  bool has_edits() const;
  absl::Status Write();
  void StageNameBackup(const ChildStore& child);

  Store& store_;
  std::unique_lock<FairMutex> lock_;
  bool has_failed_ = false;
};

}  // namespace gapless
