#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "common/replication/config.h"
#include "common/replication/status.h"
#include "common/store/write_txn.h"

namespace gapless::replication {

// Decides what may cross a child's link and when, for all of its streams together.
//
// The budget is a bucket that fills evenly over the period, and holds a thirty-second of it. Series
// without priority may use only its upper half.
class LinkPolicy {
 public:
  explicit LinkPolicy(LinkOptions options) : options_(std::move(options)) {}

  // Call it in each step, before anything is sent. It keeps its state in the store.
  void Advance(store::WriteTxn& transaction, Environment& environment);
  absl::Status SetMetering(store::Metering metering, store::WriteTxn& transaction) const;
  // For a batch, whose true cost shows only later.
  void NoteSent(size_t message_bytes);

  // Why only priority parts may be sent.
  std::optional<GapReason> deferral() const;
  // The bytes that may be sent at once.
  size_t room(bool is_priority) const;
  // Set while the budget is spent. Nothing may cross until then, not even a dial.
  std::optional<Instant> closed_until() const;

  // Rows are gathered, and sent each time that this changes.
  bool gathers() const {
    return options_.send_interval > Millis(0) && metering_ != store::Metering::kFree;
  }
  // From now on each step is a round.
  void EndWaitForRounds() { waits_for_rounds_ = false; }
  uint64_t round() const { return round_; }
  Instant next_round() const { return next_round_; }
  // Whether a new stream would cost less than the heartbeats until the next round.
  bool IsHangingUpCheaper(size_t active_parts) const;

  // When something here next changes by itself.
  std::optional<Instant> WakeAt() const;
  LinkStatus status() const;

 private:
  void AdvanceBudget(store::WriteTxn& transaction, Environment& environment, Instant now);
  bool is_limited() const {
    return options_.budget.bytes != 0 && metering_ != store::Metering::kFree;
  }
  double capacity() const;
  double bytes_per_second() const;
  Instant WhenBalanceIs(double bytes) const;

  const LinkOptions options_;
  store::Metering metering_{};
  std::optional<Instant> now_;
  uint64_t round_ = 0;
  Instant next_round_;
  bool waits_for_rounds_ = true;

  double balance_ = 0;
  uint64_t charged_ = 0;  // Of Environment::LinkBytes, or ahead of it.
  double unsaved_ = 0;    // Spent since a commit last had the balance.
  bool is_low_ = false;
  bool is_spent_ = false;
};

}  // namespace gapless::replication
