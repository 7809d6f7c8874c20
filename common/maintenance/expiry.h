#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/maintenance/reclaimer.h"
#include "common/maintenance/retention_clock.h"
#include "common/model/retention.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// The latest time of any run that retention has believed. The epoch for a new store.
absl::StatusOr<Time> LatestTrustedTime(const store::ReadView& view);

// Keeps StoreState::retention_time, and removes what is older than the retention.
class Expiry {
 public:
  Expiry(store::Store& store, Retention retention, bool spares_wanted)
      : store_(store), retention_(std::move(retention)), spares_wanted_(spares_wanted) {}

  // Also works while the store cannot be written.
  absl::Status AdvanceClock(Time wall_clock, Instant now);
  absl::Status SaveClock(bool may_wait = false);

  void set_retention(const Retention& retention);

  // Does a tick's worth of work, and returns whether that was all.
  absl::StatusOr<bool> Expire(Reclaimer& reclaimer);

  struct Outlook {
    uint64_t held = 0;
    uint64_t expiring = 0;  // An estimate, which is 0 only if no sample would go.
  };
  // The samples in the store, and those that `retention` would remove now.
  absl::StatusOr<Outlook> OutlookUnder(const Retention& retention) const;

  // For a full disk: removes the blocks that have expired whole, since to cut one takes room.
  bool CouldFreeSpace();
  absl::Status FreeSpace(Reclaimer& reclaimer);

  // Safe from any thread.
  uint64_t expired_samples() const { return expired_samples_; }

 private:
  struct Sweep {
    Time until;  // For the series that are kept shortest.
    store::Eviction last;
    // When the sweep before this one ended. A part that was empty even then is dropped.
    Revision previous{};
  };

  // Nothing that is newer may go, whatever the retention.
  Time NeededAfter(const store::ChildStore& child) const;
  Time Horizon(const store::ChildStore& child) const;
  absl::Status Step(store::ChildStore& child, Sweep& sweep, Reclaimer& reclaimer) const;

  store::Store& store_;
  Retention retention_;
  const bool spares_wanted_;
  std::optional<RetentionClock> clock_;
  Instant advanced_;
  Instant next_save_;
  const std::shared_ptr<store::EventQueue> events_ = store_.Watch();
  std::map<std::string, Sweep> sweeps_;
  std::atomic<uint64_t> expired_samples_ = 0;
};

}  // namespace gapless::maintenance
