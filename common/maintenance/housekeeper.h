#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/maintenance/archive_merger.h"
#include "common/maintenance/catalog_keeper.h"
#include "common/maintenance/disk_cap.h"
#include "common/maintenance/eraser.h"
#include "common/maintenance/expiry.h"
#include "common/maintenance/idle_sealer.h"
#include "common/maintenance/limit_guard.h"
#include "common/maintenance/reclaimer.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// A smaller cap could not be honoured.
inline constexpr uint64_t kMinDiskCap = uint64_t{16} << 20;

// A limit of 0 is none.
struct HousekeepingOptions {
  Retention retention;  // Of one policy.
  uint64_t max_disk_bytes = 0;
  Warning warn;
  // What is yet to be fetched does not expire. That suits a store that keeps no samples.
  bool spares_wanted = false;
  // Otherwise the limit above is only a default, for a store that remembers none.
  bool names_retention = true;
  bool names_rules = true;
  bool names_max_disk = true;

  AskedLimits asked() const {
    return {{retention, max_disk_bytes}, names_retention, names_rules, names_max_disk};
  }
};

struct HousekeepingStats {
  uint64_t disk_bytes = 0;
  uint64_t expired_samples = 0;
  uint64_t evicted_samples = 0;
  uint64_t deleted_samples = 0;
  // How long until --max-disk removes data that a parent lacks, if it is heading there.
  std::optional<double> seconds_until_loss;
  std::optional<uint64_t> free_bytes;  // On the volume.
  RememberedLimits limits;
  std::optional<PendingRemoval> pending_removal;
};

// The store's background work: sealing, indexing, retention, deletions, the disk cap and recovery.
// Safe from any thread.
class Housekeeper {
 public:
  Housekeeper(store::Store& store, tables::Disk& disk, HousekeepingOptions options);

  // Call it about once a second, and before the first write.
  void Tick(Time wall_clock, Instant now);

  // Call it before each write, outside of any transaction, so that a burst cannot outrun the cap.
  // It is cheap while there is room. What is written before the next call should stay under a
  // twelfth of the cap.
  void MakeRoom();
  // Whether MakeRoom would take long. If so, a small write of `bytes` may still borrow its room,
  // while another thread makes more.
  bool NeedsRoom() const { return cap_.NeedsRoom(); }
  bool MayBorrowRoom(uint64_t bytes) { return cap_.MayBorrow(bytes); }

  // Removes now what a lowered limit is waiting to remove, unless `is_cancelled()` first. Returns
  // the number of samples.
  absl::StatusOr<uint64_t> Purge(const std::function<bool()>& is_cancelled);

  // Removes now the samples that are deleted, unless `is_cancelled()` first. The files are cleaned
  // in the next tick.
  absl::Status Erase(const std::function<bool()>& is_cancelled);

  // Seals and tidies until `is_late()`, so that the next start is quick and the directory small.
  void Finish(const std::function<bool()>& is_late);

  // Never waits for the disk.
  HousekeepingStats stats() const;
  RememberedLimits limits() const { return guard_.limits(); }

 private:
  void Recover(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(tick_mutex_);
  // Does a tick's worth of work, and returns whether that was all.
  absl::StatusOr<bool> Expire() ABSL_EXCLUSIVE_LOCKS_REQUIRED(tick_mutex_);
  void ExpireArchives() ABSL_EXCLUSIVE_LOCKS_REQUIRED(tick_mutex_);
  void Report(const store::StoreStats& stats) ABSL_EXCLUSIVE_LOCKS_REQUIRED(tick_mutex_);
  void Warn(std::string_view message, std::string_view child, std::string_view detail) const;

  store::Store& store_;
  tables::Disk& disk_;
  const HousekeepingOptions options_;
  LimitGuard guard_;
  DiskCap cap_;
  std::atomic<int64_t> free_bytes_ = -1;  // Negative for unknown.

  Mutex tick_mutex_;
  Expiry expiry_ ABSL_GUARDED_BY(tick_mutex_);
  Eraser eraser_ ABSL_GUARDED_BY(tick_mutex_);
  IdleSealer sealer_ ABSL_GUARDED_BY(tick_mutex_);
  CatalogKeeper catalog_keeper_ ABSL_GUARDED_BY(tick_mutex_);
  Reclaimer reclaimer_ ABSL_GUARDED_BY(tick_mutex_);
  ArchiveMerger merger_ ABSL_GUARDED_BY(tick_mutex_);
  Instant next_reserve_check_ ABSL_GUARDED_BY(tick_mutex_);
  // The store was reopened in order to remove expired data.
  bool frees_space_ ABSL_GUARDED_BY(tick_mutex_) = false;
  Instant last_recovery_ ABSL_GUARDED_BY(tick_mutex_);
  Millis recovery_delay_ ABSL_GUARDED_BY(tick_mutex_){0};
  absl::Status reported_fault_ ABSL_GUARDED_BY(tick_mutex_);
  absl::Status reported_damage_ ABSL_GUARDED_BY(tick_mutex_);
  uint64_t reported_repairs_ ABSL_GUARDED_BY(tick_mutex_) = 0;
};

}  // namespace gapless::maintenance
