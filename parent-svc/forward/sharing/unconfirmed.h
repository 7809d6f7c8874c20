#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "common/model/fingerprint.h"
#include "parent-svc/forward/sharing/spans.h"

namespace gapless::forward {

// Live rows are tallied by slots of their time.
inline constexpr Millis kSlotLength{100};
// A minute of them, which is as late as a live row can be.
inline constexpr size_t kMaxSlots = 600;

inline int64_t SlotOf(Time time) { return time.time_since_epoch() / kSlotLength; }

// Where one child has samples that this parent has left to a sibling, and that may not have reached
// the receiver. Time alone confirms nothing, since the past changes too. A span ends only when the
// sibling has delivered the very same samples, as a tally or a fingerprint shows.
class Unconfirmed {
 public:
  // After so long without their tally, rows become part of the past.
  static constexpr Millis kSlotLifetime = std::chrono::seconds(3);

  void AddRow(Time time, uint64_t hash, Instant now);
  void AddPast(TimeRange range);

  // A sibling has delivered these rows. They may get here before or after its word.
  void Credit(int64_t slot, Fingerprint rows, Instant now);
  // A sibling has delivered rows that are yet to come here.
  bool has_credit() const;
  void Age(Instant now);

  // Confirm is for the time between the other two. It spares what has been added since the first,
  // which the measurement may have missed.
  void BeginMeasuring() { added_.emplace(); }
  void Confirm(TimeRange range);
  void EndMeasuring() { added_.reset(); }
  // The caller has queued all that the store has in `range`.
  void Remove(TimeRange range);

  // What only a receipt can confirm.
  const Spans& past() const { return past_; }
  Spans All() const;
  // The start of All, or the end of time.
  Time after() const;
  bool empty() const { return after() == kAllTime.before; }

 private:
  struct Slot {
    Fingerprint balance;  // This parent's rows, less those that siblings have delivered.
    TimeRange rows;       // Contains this parent's.
    Instant opened;
  };
  using Slots = std::map<int64_t, Slot>;

  // Empty if there is no room.
  std::optional<Slots::iterator> Open(int64_t slot, Instant now);

  Spans past_;
  Slots slots_;
  std::optional<Spans> added_;
};

}  // namespace gapless::forward
