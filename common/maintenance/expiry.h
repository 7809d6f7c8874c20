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
#include "common/store/store.h"

namespace gapless::maintenance {

// Keeps StoreState::retention_time, and removes what is older than the retention, where 0 is none.
class Expiry {
 public:
  Expiry(store::Store& store, Millis retention, bool spares_wanted)
      : store_(store), retention_(retention), spares_wanted_(spares_wanted) {}

  // Also works while the store cannot be written.
  absl::Status AdvanceClock(Time wall_clock, Instant now);
  absl::Status SaveClock();

  void set_retention(Millis retention) { retention_ = retention; }

  // Does a tick's worth of work, and returns whether that was all.
  absl::StatusOr<bool> Expire(Reclaimer& reclaimer);

  struct Outlook {
    uint64_t held = 0;
    uint64_t expiring = 0;  // An estimate, which is 0 only if no sample would go.
  };
  // The samples in the store, and those that `retention` would remove now.
  absl::StatusOr<Outlook> OutlookUnder(Millis retention) const;

  // Whether Expire would remove a block.
  bool CouldFreeSpace();

  // Safe from any thread.
  uint64_t expired_samples() const { return expired_samples_; }

 private:
  struct Sweep {
    Time until;
    store::Eviction last;
    // When the sweep before this one ended. A part that was empty even then is dropped.
    Revision previous{};
  };

  Time Horizon(const store::ChildStore& child) const;
  absl::Status Step(store::ChildStore& child, Sweep& sweep, Reclaimer& reclaimer) const;

  store::Store& store_;
  Millis retention_;
  const bool spares_wanted_;
  std::optional<RetentionClock> clock_;
  Instant advanced_;
  Instant next_save_;
  const std::shared_ptr<store::EventQueue> events_ = store_.Watch();
  std::map<std::string, Sweep> sweeps_;
  std::atomic<uint64_t> expired_samples_ = 0;
};

}  // namespace gapless::maintenance
