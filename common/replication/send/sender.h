#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "common/replication/presence.h"
#include "common/replication/send/child_sender.h"
#include "common/store/store.h"

namespace gapless::replication {

// By the names of the parent and the child.
using CountersByParent = std::map<std::pair<std::string, std::string>, ChannelCounters>;

// What a node's senders share, and what outlasts each of them.
struct Senders {
  explicit Senders(const LinkOptions& options) : link(options) {}

  LinkPolicy link;
  CountersByParent counters;
  std::map<std::string, LinkMeasure> measures;  // By parent.
};

// A child of the store, as a sender offers it.
struct Source {
  const store::ChildStore* child = nullptr;
  Presence presence;
};

// The sending half of one session: it offers the store's children, and shares the window among
// them.
class Sender {
 public:
  Sender(Session& session, const ReplicationConfig& config, Clocks& clocks, std::string subscriber,
         Senders& all);

  const std::string& subscriber() const { return outlet_.subscriber; }

  // An error says which rule the peer has broken.
  absl::Status Handle(const Message& message, Instant arrived, store::WriteTxn& transaction);

  // Sends what there is room for, of what `transaction` has committed. `changed` has each child
  // that is new or may have changed since the last call.
  absl::Status Pump(store::WriteTxn& transaction, std::span<const Source> changed);
  std::optional<Instant> WakeAt() const;

  std::vector<std::string_view> OfferedChildren() const;
  // Whether the child is offered, and the receiver has neither subscribed nor declined.
  bool AwaitsAnswer(std::string_view child) const;
  // Null unless the receiver takes the child by this stream.
  const ChildSender* SubscriptionTo(std::string_view child) const;
  // Takes back the offer of a child, if there is one.
  void Withdraw(std::string_view child);

  void NoteDisconnect(const Disconnect& why);
  // Leaves `status` alone unless this stream carries its child.
  void Describe(ChannelStatus& status) const;

 private:
  struct Channel {
    store::ChildStore* child = nullptr;
    ChannelCounters* counters = nullptr;
    std::vector<StoreId> path;
    Labels labels;
    Presence presence;
    std::unique_ptr<ChildSender> sender;  // Null until the receiver subscribes.
    bool is_answered = false;
    v1::Decline::Cause cause{};  // Why the receiver has declined it, if that is no fault.
  };

  void UpdateOffer(store::WriteTxn& transaction, const Source& source);
  void Offer(store::ChildStore& child, std::vector<StoreId> path, const Presence& presence);
  void UpdatePresence(uint32_t id, Presence presence);
  void TellPresence(uint32_t id, const Presence& presence);
  void TellWaitingPresences();
  void HangUpIfDone();
  absl::Status KeepDataForSubscriber(store::WriteTxn& transaction, store::ChildStore& child);
  absl::Status Subscribe(const v1::Subscribe& subscribe, store::WriteTxn& transaction);
  void HandleDecline(const v1::Decline& decline, bool may_edit);
  absl::Status HandleFeedback(const v1::Feedback& feedback, Instant arrived, bool may_edit);

  Outlet outlet_;
  CountersByParent& all_counters_;
  std::map<uint32_t, Channel> channels_;
  std::map<std::string, uint32_t, std::less<>> channel_by_child_;
  // The channels that may have something to send. Each has a sender.
  std::set<uint32_t> due_;
  // By channel: a presence that vouches for more than the last, and the revision of which the
  // receiver must have been told first.
  std::map<uint32_t, std::pair<Presence, Revision>> waiting_presences_;
  uint32_t next_channel_ = 0;
  // Children that are no longer collected here, and that the receiver has had from elsewhere since.
  std::set<std::string, std::less<>> superseded_;
  uint32_t next_turn_ = 0;  // The channel that backfills next.
  std::optional<double> lag_seconds_;
  // Of the link's policy, as at the last call of Pump.
  std::tuple<uint64_t, std::optional<GapReason>, bool> policy_;
  Instant last_feedback_;
  std::optional<Instant> hang_up_at_;
};

}  // namespace gapless::replication
