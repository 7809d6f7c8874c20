#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/maintenance/cap_marks.h"
#include "common/maintenance/space_plan.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// For the log. `child` may be empty.
using Warning =
    std::function<void(std::string_view message, std::string_view child, std::string_view detail)>;

// Measures the data directory and keeps it under a cap, where 0 is none. Safe from any thread.
class DiskCap {
 public:
  DiskCap(store::Store& store, tables::Disk& disk, uint64_t cap,
          std::function<Retention()> retention, Warning warn);

  void set_cap(uint64_t cap);

  // Housekeeper describes these three.
  void MakeRoom();
  bool NeedsRoom() const;
  bool MayBorrow(uint64_t bytes);

  void Tick(Instant now);
  uint64_t Measure();

  uint64_t used_bytes() const { return used_bytes_; }
  uint64_t evicted_samples() const { return evicted_samples_; }
  std::optional<double> seconds_until_loss() const;

 private:
  CapMarks marks() const { return CapMarks(cap_); }
  bool MayBeOver(const store::StoreStats& stats) const;
  bool HasLargeHead(const store::StoreStats& stats) const;
  absl::Status Enforce() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status EvictIfOver() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status SealLargestHead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Collect(const EvictionQuota& quota, tables::KeyRange& garbage);

  store::Store& store_;
  tables::Disk& disk_;
  std::atomic<uint64_t> cap_;
  const std::function<Retention()> retention_;  // Gives the one in force.
  const Warning warn_;

  Mutex mutex_;  // Held while making room.
  Instant next_measure_ ABSL_GUARDED_BY(mutex_);
  // The store's written bytes at the last check.
  uint64_t checked_written_ ABSL_GUARDED_BY(mutex_) = 0;
  // Eviction did not help, so it waits for the next tick.
  std::atomic<bool> is_stuck_ = false;
  std::atomic<bool> is_making_room_ = false;
  // Written out of the headroom since room was last made.
  std::atomic<uint64_t> borrowed_bytes_ = 0;
  std::atomic<uint64_t> used_bytes_ = 0;
  // StoreStats::written_bytes at which the directory may have reached the high mark.
  std::atomic<uint64_t> safe_until_written_ = 0;
  std::atomic<uint64_t> evicted_samples_ = 0;
  // Negative for none.
  std::atomic<double> seconds_until_loss_ = -1;
};

}  // namespace gapless::maintenance
