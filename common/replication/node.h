#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "common/replication/agenda.h"
#include "common/replication/handover.h"
#include "common/replication/presence_board.h"
#include "common/replication/receive/admission.h"
#include "common/replication/receive/receiver.h"
#include "common/replication/receive/replica_sink.h"
#include "common/replication/send/sender.h"
#include "common/replication/session.h"
#include "common/replication/siblings/mender.h"
#include "common/replication/siblings/notes.h"
#include "common/replication/siblings/roll_call.h"

namespace gapless::v1 {
class BundleRecord;
}

namespace gapless::replication {

class BundleImporter;

// One service's side of all of its replication sessions. It has no threads, sockets or clock of its
// own: events go in, and messages and commits come out. Use it from one thread. It shares out the
// receiving sessions by the store's ParallelFor, whose threads then call the environment too.
class Node {
 public:
  Node(store::Store& store, ReplicationConfig config, Environment& environment)
      : store_(store),
        config_(std::move(config)),
        environment_(environment),
        sink_(NewReplicaSink(config_)) {}

  // Handles the events and commits what they bring. Batches and feedback go out only after that
  // commit, since they vouch for what is durable. Messages that promise nothing, such as hellos,
  // probes, subscriptions and declines, may go out before it. Call Step after each change to the
  // store too. Returns when to call it again, if nothing happens first.
  std::optional<Instant> Step(std::span<StreamEvent> events);

  // See ReplicationConfig.
  void SetRetention(Retention retention, Retention past_retention) {
    config_.retention = std::move(retention);
    config_.past_retention = std::move(past_retention);
  }

  // Lasts across restarts, until --metered changes.
  absl::Status SetMetering(store::Metering metering);
  // Set while the budget is spent, and nothing may be dialled.
  std::optional<Instant> link_closed_until() const { return senders_.link.closed_until(); }

  // For a child that takes no more samples. From now on, rows wait for no --send-interval. Metering
  // and the budget stay in force.
  void BeginHandover() { senders_.link.EndWaitForRounds(); }
  absl::StatusOr<Handover> ReviewHandover();
  // Has the parents told that this child has ended, as Retire would.
  absl::Status RetireSelf();

  // Takes the next record of a bundle.
  absl::Status Import(BundleImporter& importer, const v1::BundleRecord& record);

  // Says goodbye on every session.
  void EndAll(const Disconnect& why);

  // Removes the ephemeral children that are away and whose data has expired, and the forgotten
  // children of other shards.
  absl::Status RemoveDeparted();

  // Saves each child's address, fault and last contact, so that they outlast a restart. To spare
  // commits, a connected child's last contact is saved only once in each `tolerance`.
  absl::Status SaveContacts(Millis tolerance);

  // The stream that a child comes by, if its sender can work out digests.
  absl::StatusOr<StreamId> DigestStreamOf(std::string_view child) const;
  // The streams to the siblings that hold a child.
  std::vector<StreamId> SiblingStreamsOf(std::string_view child) const {
    return mender_.StreamsOf(child);
  }
  // Returns the size on the wire.
  absl::StatusOr<size_t> SendDigest(StreamId stream, Message message);

  // Sends `notes` to siblings, and returns those of the topic that have come since the last call.
  std::vector<Note> ExchangeNotes(NoteTopic topic, std::span<const Note> notes) {
    return notes_.Exchange(topic, notes, sessions_);
  }

  size_t stream_count() const { return sessions_.size(); }
  NodeStatus Status();
  // Unlike the node, it is safe from any thread.
  PresenceBoard& board() { return board_; }
  // Posts on the board those of `addresses`, which do not answer, that no child has come from.
  void NoteUnanswered(std::vector<std::string> addresses);
  // Posts on the board whether a sibling has yet to tell this store what it holds.
  absl::Status NoteSiblings(const RollCall::Addresses& addresses);
  // Null while the child is not connected.
  const ChildReceiver* ReceiverOf(std::string_view child) const {
    return FindReceiver(child).second;
  }

 private:
  // These fail only if the transaction must be abandoned. A fault of the peer's ends its session.
  // HandleAll leaves in `events` those that it has not come to.
  absl::Status HandleAll(std::span<StreamEvent>& events, store::WriteTxn& transaction);
  absl::Status WorkAndCommit(bool is_sweep, store::WriteTxn& transaction);
  absl::Status Handle(StreamEvent& event, store::WriteTxn& transaction);
  absl::Status HandleMessage(Session& session, MessageReceived& received,
                             store::WriteTxn& transaction);
  void HandleHello(Session& session, const v1::Hello& hello, const store::StoreState& store_state);
  void HandleDigest(Session& session, Message message);
  void SendHello(Session& session, const store::StoreState& store_state);
  std::optional<Instant> AdmitWaitingParents();
  bool BeginSweepIfDue();
  // Those on the agenda that have begun and not ended.
  std::vector<Session*> DueSessions(Role role);
  bool HasDueLender() const;
  // Returns the first error.
  static absl::Status InParallel(std::span<Session* const> sessions, store::WriteTxn& transaction,
                                 absl::FunctionRef<absl::Status(Session&)> work);
  std::optional<Instant> PumpSenders(std::span<const Source> changed, store::WriteTxn& transaction);
  void PumpLenders(std::span<const Source> changed, bool is_all, store::WriteTxn& transaction);
  void TellDecisions(const store::ReadView& view);
  // To siblings and to upstreams, who share one budget.
  std::optional<Instant> SendRequests(store::WriteTxn& transaction);
  v1::Allowance ShareOfBudget(size_t children, size_t of_all) const;
  void EndAllIfReopened(const store::ReadView& view);
  // The offer by which each child is being received.
  absl::flat_hash_map<std::string_view, const ChildOffer*> ReceivedChildren() const;
  void LoadContacts(const store::ReadView& view);
  Presence PresenceOf(const store::ChildStore& child, const ChildOffer* offer) const;
  void PostAllPresences();
  void PostDuePresences();
  void PostUnreached();
  std::vector<Source> AllSources(const store::ReadView& view) const;
  // The children that the receivers on the agenda may have changed.
  std::vector<Source> DueSources();
  // Returns whether there were any.
  bool DropEnded();
  std::pair<const Session*, const ChildReceiver*> FindReceiver(std::string_view child) const;
  void FailSessions(std::span<StreamEvent> unhandled, const absl::Status& fault);

  void AddHandoverOf(const store::ChildStore& child, Handover& handover);
  void DescribeChildren(const store::ReadView& view, NodeStatus& status);
  void DescribeDecisions(const store::ReadView& view, NodeStatus& status) const;
  void DescribeSiblings(const store::ReadView& view, NodeStatus& status);
  void DescribeParents(const store::ReadView& view, NodeStatus& status);

  store::Store& store_;
  ReplicationConfig config_;
  Environment& environment_;
  const std::unique_ptr<ReplicaSink> sink_;
  // The sessions point into the store, so a reload must end them.
  const std::shared_ptr<store::EventQueue> store_events_ = store_.Watch();
  Sessions sessions_;
  Agenda agenda_;
  CountersByChild children_;
  Senders senders_{config_.link};
  ConfirmedDeletions confirmed_deletions_;
  ReferralDesk referrals_{config_.has_siblings};
  Mender mender_{config_, environment_, *sink_, referrals_};
  NoteBox notes_;
  PresenceBoard board_;
  std::vector<std::string> unreached_;  // See NoteUnanswered.
  RollCall roll_call_{config_};
  // The routes whose next connection goes without compression.
  std::set<std::string> uncompressed_;
};

}  // namespace gapless::replication
