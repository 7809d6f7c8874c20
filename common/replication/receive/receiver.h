#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/replication/name_contest.h"
#include "common/replication/presence.h"
#include "common/replication/receive/budget_share.h"
#include "common/replication/receive/child_receiver.h"

namespace gapless {

// A child that a sender has offered.
struct ChildOffer {
  // Brings the last contact in the receiver's tally up to date. The stream was heard at `time`.
  void NoteHeard(Time time) const;

  uint32_t channel = 0;
  std::string child;
  Labels labels;
  std::vector<StoreId> path;
  bool is_leftover = false;
  Presence presence;
  Instant presence_changed;  // Since when the child has been away, or has not.

  // Null while the offer waits to be admitted.
  std::unique_ptr<ChildReceiver> receiver;
  Instant review_at;  // When to look at it next.
  std::string refusal;
  v1::Decline::Cause cause{};  // Of the refusal.
  bool is_clone = false;
  std::optional<NameContest> contest;
  uint32_t attempts = 0;
  bool needs_definitions = false;
};

// The receiving half of one stream: it hands batches to their children, and acknowledges them.
class Receiver {
 public:
  explicit Receiver(Session& session) : session_(session) {}

  std::map<uint32_t, ChildOffer>& offers() { return offers_; }
  const std::map<uint32_t, ChildOffer>& offers() const { return offers_; }
  size_t CountCatchingUp() const;
  const AllowanceMeter& allowance_meter() const { return allowance_meter_; }

  // InvalidArgument ends the stream. After any other error the transaction must be abandoned.
  absl::Status Handle(Message& message, size_t bytes, Instant arrived);

  void Accept(ChildOffer& offer, ChildStore& child, ChannelCounters& counters);
  // Stops the channel, and tells the sender why. Without a cause it is a fault, and is logged.
  void Refuse(ChildOffer& offer, std::string refusal, Instant review_at,
              v1::Decline::Cause cause = v1::Decline::CAUSE_UNSPECIFIED);

  // Call it once all that was taken is durable.
  void SendFeedback(const v1::Allowance& allowance);

  void NoteDisconnect(const Disconnect& why, Time last_heard);

 private:
  absl::Status HandleOffer(const v1::Offer& offer);
  absl::Status HandlePresence(const v1::Presence& presence, Instant arrived);
  absl::Status HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived);

  Session& session_;
  std::map<uint32_t, ChildOffer> offers_;
  uint64_t taken_ = 0;
  uint64_t acknowledged_ = 0;
  Instant last_arrived_;
  std::optional<uint64_t> stamp_;
  v1::Allowance allowance_;  // As last sent.
  AllowanceMeter allowance_meter_;
};

}  // namespace gapless
