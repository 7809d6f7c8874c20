#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/replication/name_contest.h"
#include "common/replication/presence.h"
#include "common/replication/receive/child_receiver.h"

namespace gapless::replication {

enum class OfferState : uint8_t {
  kUndecided,
  kAccepted,
  // Declined, and nothing is wrong. The sender hears these as a Decline's cause.
  kOtherShard,
  kOtherSender,
  kOtherStream,
  // Declined for a fault that an operator should see.
  kRefused,
  kDuplicate,  // Another machine has the child's name.
};

// What admission decides about an offer. kUndecided leaves the offer as it is.
struct OfferVerdict {
  OfferState state = OfferState::kUndecided;
  std::string refusal;  // Why the offer is declined.
};

// A child that a sender has offered, and what has become of the offer. Admission decides, and only
// this class changes the state. Every decline but kOtherShard is reviewed again after a while.
class ChildOffer {
 public:
  // `labels` and `sent` have been checked.
  ChildOffer(const Inlet& inlet, const v1::Offer& sent, Labels labels);

  const std::string& child() const { return child_; }
  const std::vector<StoreId>& path() const { return path_; }
  bool is_leftover() const { return is_leftover_; }
  const Presence& presence() const { return presence_; }
  // When the child last went away or came back.
  Instant presence_changed() const { return presence_changed_; }
  void NotePresence(const v1::Presence& presence, Instant arrived);

  OfferState state() const { return verdict_.state; }
  const OfferVerdict& verdict() const { return verdict_; }
  bool is_refused() const {
    return state() == OfferState::kRefused || state() == OfferState::kDuplicate;
  }
  // Null unless the state is kAccepted.
  ChildReceiver* receiver() const { return receiver_.get(); }
  // When admission should next look at the offer. Empty for never.
  std::optional<Instant> ReviewAt() const;
  // Probes `holder` and this offer's own session. The state stays as it is meanwhile.
  NameContest::Outcome Contest(Session& holder, Instant now);

  // Subscribes.
  void Accept(store::ChildStore& child, ChannelCounters& counters);
  // Stops the channel, and tells the sender why unless it knows already.
  void Decline(OfferVerdict verdict, Instant now);
  // Goes back to kUndecided if the subscription must start afresh.
  void ReopenIfVoid();

  // Ignores the batch unless the offer is accepted. Never returns kNeedsDefinitions.
  ApplyResult HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived);
  // Brings the last contact in an accepted child's counters up to date.
  void UpdateLastContact() const;

 private:
  void Enter(OfferVerdict verdict);

  const Inlet& inlet_;
  const uint32_t channel_;
  const std::string child_;
  const Labels labels_;
  std::vector<StoreId> path_;
  const bool is_leftover_;
  Presence presence_;
  Instant presence_changed_;

  OfferVerdict verdict_;
  std::unique_ptr<ChildReceiver> receiver_;
  NameContest contest_;
  Instant review_at_;
  uint32_t attempts_ = 0;
  bool needs_definitions_ = false;
};

// What the sender of an accepted offer has said, and what is yet to be heard of it.
Presence PresenceBy(const ChildOffer& offer);

}  // namespace gapless::replication
