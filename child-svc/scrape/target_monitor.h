#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "child-svc/scrape/target_settings.h"
#include "common/base/mutex.h"

namespace gapless::child {

struct TargetStatus {
  SharedSettings settings;
  std::optional<bool> up;  // Unknown before the first scrape.
  Time last_scrape;
  std::chrono::microseconds last_duration{0};
  uint64_t scrapes = 0;
  uint64_t failures = 0;
  uint64_t skipped = 0;  // Scrapes that were due, and left nothing in the store.
  // What was wrong with the last scrape. A target that is up may have an error too, such as bad
  // lines. The text becomes a label, so it stays the same for as long as the kind of fault does.
  std::string error;
};

// Keeps the health of one target, and logs its changes. The outcome of a scrape is known only when
// its row has been written, so a monitor may outlive its target. Thread-safe.
class TargetMonitor {
 public:
  struct Fault {
    std::string kind;  // The same for each scrape that has this fault. Empty for none.
    std::string detail;
  };
  struct Outcome {
    Time stamp;
    std::chrono::microseconds duration{0};
    bool up = false;
    Fault fault;
    bool is_stored = false;
    // The store already had other values at the stamp, as after a step of the clock.
    bool is_stamp_taken = false;
  };

  explicit TargetMonitor(SharedSettings settings) : status_{std::move(settings)} {}

  void SetSettings(SharedSettings settings);
  void Note(Outcome outcome);
  void NoteSkipped(uint64_t scrapes);

  TargetStatus status() const;
  // Each is true once, if that has happened since it was last asked.
  bool TakeStampTaken() { return is_stamp_taken_.exchange(false); }
  bool TakeRowLost() { return is_row_lost_.exchange(false); }

 private:
  std::atomic<bool> is_stamp_taken_ = false;
  std::atomic<bool> is_row_lost_ = false;
  mutable Mutex mutex_;
  TargetStatus status_ ABSL_GUARDED_BY(mutex_);
  std::string fault_kind_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::child
