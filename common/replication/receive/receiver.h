#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/replication/receive/budget_share.h"
#include "common/replication/receive/child_offer.h"

namespace gapless::replication {

// The receiving half of one session: it hands batches to their children, and acknowledges them.
class Receiver {
 public:
  explicit Receiver(const Inlet& inlet) : inlet_(inlet) {}

  std::map<uint32_t, ChildOffer>& offers() { return offers_; }
  const std::map<uint32_t, ChildOffer>& offers() const { return offers_; }

  // A channel is due from a batch or a sweep, until its feedback leaves it with nothing to do.
  bool has_due() const { return !due_.empty(); }
  void MarkAllDue();
  // The accepted ones.
  std::vector<const ChildOffer*> DueOffers() const;
  // Some due channel must subscribe afresh.
  bool AwaitsAdmission() const;
  size_t CountCatchingUp() const;
  const AllowanceMeter& allowance_meter() const { return allowance_meter_; }

  // Never returns kNeedsDefinitions, since the offer subscribes again by itself.
  ApplyResult Handle(Message& message, size_t bytes, Instant arrived);

  // See ChildReceiver.
  bool is_busy() const;
  absl::Status Work();

  // Call it once every batch that was handled is durable. An error is the store's.
  absl::Status SendFeedback(const v1::Allowance& allowance);

  void NoteDisconnect(const Disconnect& why);

 private:
  absl::Status HandleOffer(const v1::Offer& sent);
  ApplyResult HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived);

  const Inlet inlet_;
  std::map<uint32_t, ChildOffer> offers_;
  std::set<uint32_t> due_;  // Keys of `offers_`.
  uint64_t received_ = 0;   // Batches.
  uint64_t acknowledged_ = 0;
  Instant last_arrived_;
  std::optional<uint64_t> stamp_;
  v1::Allowance allowance_;  // As last sent.
  AllowanceMeter allowance_meter_;
};

}  // namespace gapless::replication
