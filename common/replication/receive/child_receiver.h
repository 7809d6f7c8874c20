#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/replication/receive/planner.h"
#include "common/replication/receive/replica.h"
#include "common/replication/session.h"

namespace gapless::replication {

// What the channels of one receiving session share.
struct Inlet {
  Session& session;
  const ReplicationConfig& config;
  Clocks& clocks;
  ReplicaSink& sink;
  ReferralDesk& referrals;
};

// What a receiver has of `child`, as it tells a sender. With `announce_all` it lacks definitions.
v1::Subscribe SubscriptionOf(const store::ChildStore& child, bool announce_all);
ReplicaPolicy PolicyOf(const ReplicationConfig& config);

// Receives one child from one sender, from one Subscribe to the next. Its replica applies the
// batches, and its planner chooses the requests.
class ChildReceiver {
 public:
  // Sends the Subscribe.
  ChildReceiver(const Inlet& inlet, store::ChildStore& child, ChannelCounters& counters,
                uint32_t channel, uint32_t attempt, bool announce_all);

  store::ChildStore& child() const { return replica_.child(); }
  ChannelCounters& counters() const { return counters_; }
  // The subscription must start afresh: the child has been forgotten or its parts recalled since
  // it began, or series that it holds back are due another try.
  bool is_void() const;
  // The announcements have ended.
  bool is_ready() const { return phase_ == Phase::kReady; }
  // Whatever the sender had a moment ago is held or in a gap.
  bool has_heard_all() const;
  // It has requests out, or could make some.
  bool is_catching_up() const;

  void SetUpstreamKnownUntil(Time time) { replica_.SetUpstreamKnownUntil(time); }
  ApplyResult Handle(v1::Batch& batch, size_t bytes, Instant arrived);

  // It has work that no message will prompt: call Work, and then Feedback.
  bool is_busy() const { return replica_.has_chores() || was_cut_short_; }
  absl::Status Work();
  // Feedback has nothing to say until a batch comes or the store changes.
  bool is_settled() const {
    return !is_catching_up() && !is_busy() && reported_needs_after_ == kAllTime.before &&
           !(referrals_ && referrals_->holds_any());
  }

  // What to tell the sender, once every batch that was handled is durable. `may_ask` allows new
  // requests.
  absl::StatusOr<std::optional<v1::ChannelFeedback>> Feedback(bool may_ask);

  std::optional<SyncPhase> PhaseOf(PartId part) const;
  void Describe(ChannelStatus& status) const;

 private:
  enum class Phase : uint8_t {
    kSubscribing,  // Batches are still those of an earlier subscription.
    kAnnouncing,   // Requests wait, or they would not be in order across all parts.
    kReady,
  };

  std::unique_ptr<Planner> NewPlanner() const;
  void EndAnnouncementsIfComplete();
  void TellSiblings();
  bool asks_only_priority() const { return phase_ != Phase::kReady || replica_.deferral(); }
  bool may_report() const;
  double completion() const;
  absl::Status Ask(v1::ChannelFeedback& feedback);

  const Inlet& inlet_;
  ChannelCounters& counters_;
  const uint32_t channel_;
  const uint32_t attempt_;
  const std::shared_ptr<Referrals> referrals_;  // Null without siblings.
  Replica replica_;
  std::unique_ptr<Planner> planner_;
  const std::shared_ptr<store::EventQueue> events_;
  const Instant subscribed_;
  Instant::duration announcing_took_{};
  std::string reported_fault_;
  size_t requests_made_ = 0;
  uint64_t referred_losses_ = counters_.lost_ranges;
  Phase phase_ = Phase::kSubscribing;
  bool has_news_ = false;
  bool was_cut_short_ = false;
  double reported_completion_ = 0;
  Time reported_needs_after_ = kAllTime.before;
  RateMeter fetched_millis_;
};

}  // namespace gapless::replication
