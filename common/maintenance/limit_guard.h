#pragma once

#include <optional>

#include "common/base/mutex.h"
#include "common/maintenance/disk_cap.h"
#include "common/maintenance/expiry.h"
#include "common/maintenance/limits.h"

namespace gapless::maintenance {

// What a lowered limit would remove if it took effect now. The amounts are estimates.
struct PendingRemoval {
  uint64_t samples = 0;
  uint64_t bytes = 0;
  Millis due_in{0};  // Of running time.
};

// Holds a lowered retention or cap back until it is due, and says what it would remove.
class LimitGuard {
 public:
  LimitGuard(store::Store& store, tables::Disk& disk, const AskedLimits& asked, Warning warn);

  // These four from one thread at a time. They give `expiry` and `cap` the limits in force.
  void Tick(Instant now, Expiry& expiry, DiskCap& cap);
  absl::Status StopWaiting(Expiry& expiry);
  // When the wait is over, the retention comes first. A cap that was lowered with it would evict
  // recent samples in the place of those that are about to expire anyway.
  bool is_cap_due() const;
  absl::Status LowerCap(Expiry& expiry, DiskCap& cap);

  // Both safe from any thread.
  RememberedLimits limits() const;
  std::optional<PendingRemoval> pending() const;

 private:
  absl::StatusOr<PendingRemoval> Estimate(const RememberedLimits& limits, Expiry& expiry,
                                          DiskCap& cap) const;
  void Review(RememberedLimits& limits, Expiry& expiry, DiskCap& cap);
  absl::Status Adopt(const RememberedLimits& limits, Expiry& expiry);

  tables::Disk& disk_;
  const Warning warn_;
  std::optional<Instant> ticked_;
  Instant next_review_;
  std::optional<Millis> warned_at_;  // In waiting time.
  std::optional<RememberedLimits> saved_;

  mutable Mutex mutex_;
  RememberedLimits limits_ ABSL_GUARDED_BY(mutex_);
  PendingRemoval pending_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::maintenance
