#include "common/replication/node.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/ephemeral.h"
#include "common/replication/send/parent_admission.h"

namespace gapless::replication {
namespace {

constexpr size_t kMaxUncompressedPeers = 4096;
constexpr size_t kMaxRemovalsPerCommit = 256;
// A commit is in memory several times over. So when many children catch up at once, their batches
// go to the disk in pieces of this size.
constexpr size_t kMaxCommitBytes = size_t{1} << 20;

const std::string& CompressionKey(const Session& session) {
  return session.dialled() ? session.address() : session.peer().name;
}

Disconnect FromGoodbye(const v1::Goodbye& goodbye) {
  const auto* const name = std::ranges::find(kDisconnectReasonNames, goodbye.reason());
  const auto reason = name == kDisconnectReasonNames.end()
                          ? DisconnectReason::kLink
                          : static_cast<DisconnectReason>(name - kDisconnectReasonNames.begin());
  return {reason, "the peer says: " + PeerText(goodbye.detail())};
}

}  // namespace

std::optional<Instant> Node::Step(std::span<StreamEvent> events) {
  absl::StatusOr<store::WriteTxn> transaction = store_.Write();
  if (!transaction.ok()) {
    FailSessions(events, transaction.status());
    return std::nullopt;
  }
  EndAllIfReopened(*transaction);

  absl::Status status;
  for (size_t handled_bytes = 0; status.ok() && !events.empty();) {
    StreamEvent event = std::move(events.front());
    events = events.subspan(1);
    status = Handle(event, *transaction);
    if (const auto* received = std::get_if<MessageReceived>(&event.what)) {
      // The size on the wire is too low for a compressed message, and the size now is too low for
      // one whose blocks were moved out.
      handled_bytes += std::max(received->bytes, received->message.ByteSizeLong());
    }
    if (!status.ok() || handled_bytes < kMaxCommitBytes) continue;
    status = sink_->Flush();
    if (status.ok()) status = transaction->Commit();
    handled_bytes = 0;
  }
  for (auto& [id, session] : sessions_) {
    if (status.ok() && session.receiver() && !session.ended()) status = session.receiver()->Work();
  }
  if (status.ok()) status = sink_->Flush();
  std::optional<Instant> next;
  if (status.ok()) {
    next = AdmitOffers(sessions_, config_, *transaction, children_, environment_.Now());
    status = transaction->Commit();
  }
  if (!status.ok()) {
    transaction->Abandon(status);
    FailSessions(events, status);
    return std::nullopt;
  }
  next = Earlier(next, AdmitWaitingParents());
  next = Earlier(next, SendDue(*transaction));
  DropEnded();
  return next;
}

void Node::FailSessions(std::span<StreamEvent> unhandled, const absl::Status& fault) {
  for (StreamEvent& event : unhandled) {
    if (auto* opened = std::get_if<StreamOpened>(&event.what)) {
      sessions_.try_emplace(event.stream, environment_, config_, event.stream, std::move(*opened));
    }
  }
  EndAll({DisconnectReason::kStore, MessageOf(fault)});
}

void Node::EndAll(const Disconnect& why) {
  for (auto& [id, session] : sessions_) session.End(why);
  DropEnded();
}

void Node::EndAllIfReopened(const store::ReadView& view) {
  if (!store_events_->Take(store::Event::kReloaded)) return;
  EndAll({DisconnectReason::kStore, "the store was reopened"});
  LoadContacts(view);
}

absl::Status Node::RemoveDeparted() {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  EndAllIfReopened(transaction);
  std::set<std::string> departed;
  for (const auto& [name, child_store] : transaction.children()) {
    if (IsSpent(child_store)) departed.insert(name);
  }
  if (departed.empty()) return absl::OkStatus();
  for (const auto& [child, offer] : ReceivedChildren()) departed.erase(std::string(child));
  while (departed.size() > kMaxRemovalsPerCommit) departed.erase(departed.begin());

  for (const std::string& child : departed) {
    for (auto& [id, session] : sessions_) {
      if (session.sender()) session.sender()->Withdraw(child);
    }
    transaction.Remove(*transaction.Find(child));
  }
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  for (const std::string& child : departed) {
    environment_.Report({.message = "an ephemeral child has no data left, so it is forgotten",
                         .address = children_[child].address,
                         .child = child});
    children_.erase(child);
  }
  std::erase_if(parents_, [&](const auto& entry) { return departed.contains(entry.first.second); });
  return absl::OkStatus();
}

void Node::DropEnded() {
  std::erase_if(sessions_, [&](const auto& entry) {
    const Session& session = entry.second;
    if (!session.ended()) return false;
    const bool compression_failed =
        session.compressor_failed() || session.ended()->reason == DisconnectReason::kCompression;
    if (compression_failed && uncompressed_.size() < kMaxUncompressedPeers) {
      uncompressed_.insert(CompressionKey(session));
    }
    return true;
  });
}

absl::Status Node::Handle(StreamEvent& event, store::WriteTxn& transaction) {
  if (auto* opened = std::get_if<StreamOpened>(&event.what)) {
    Session& session =
        sessions_.try_emplace(event.stream, environment_, config_, event.stream, std::move(*opened))
            .first->second;
    if (session.dialled()) SendHello(session, transaction.store_state());
    return absl::OkStatus();
  }
  const auto it = sessions_.find(event.stream);
  if (it == sessions_.end() || it->second.ended()) return absl::OkStatus();
  Session& session = it->second;
  if (auto* why = std::get_if<Disconnect>(&event.what)) {
    session.End(std::move(*why), /*by_this_side=*/false);
    return absl::OkStatus();
  }
  return HandleMessage(session, std::get<MessageReceived>(event.what), transaction);
}

absl::Status Node::HandleMessage(Session& session, MessageReceived& received,
                                 store::WriteTxn& transaction) {
  Message& message = received.message;
  session.NoteHeard(received.arrived, received.bytes);
  if (const absl::Status status = session.Unwrap(message); !status.ok()) {
    session.End({DisconnectReason::kCompression, MessageOf(status)});
  } else if (message.body_case() == Message::BODY_NOT_SET) {
    // The message is of a kind that only a later release knows.
  } else if (message.has_hello()) {
    HandleHello(session, message.hello(), transaction.store_state());
  } else if (message.has_goodbye()) {
    session.End(FromGoodbye(message.goodbye()), /*by_this_side=*/false);
  } else if (message.has_heartbeat()) {
    session.HandleHeartbeat(message.heartbeat());
  } else if (message.has_digest_request() || message.has_digest_reply()) {
    HandleDigest(session, std::move(message));
  } else if (Sender* sender = session.sender()) {
    const absl::Status fault = sender->Handle(message, received.arrived, transaction);
    if (!fault.ok()) session.End({DisconnectReason::kProtocol, MessageOf(fault)});
  } else if (Receiver* receiver = session.receiver()) {
    const ApplyResult result = receiver->Handle(message, received.bytes, received.arrived);
    if (result.kind == ApplyResult::Kind::kLocalFailure) return result.error;
    if (!result.ok()) session.End({DisconnectReason::kProtocol, MessageOf(result.error)});
  } else {
    session.End({DisconnectReason::kProtocol, "a stream must start with a hello"});
  }
  return absl::OkStatus();
}

void Node::HandleDigest(Session& session, Message message) {
  const bool is_request = message.has_digest_request();
  if (is_request ? session.sender() == nullptr : session.receiver() == nullptr) {
    session.End({DisconnectReason::kProtocol, "a digest goes the wrong way"});
  } else if (is_request && !session.MayCarry(message.digest_request().child())) {
    session.End({DisconnectReason::kProtocol, "a digest is asked of a child that is not offered"});
  } else {
    environment_.HandleDigest(session.id(), std::move(message));
  }
}

void Node::SendHello(Session& session, const store::StoreState& store_state) {
  const bool failed_last_time = uncompressed_.erase(CompressionKey(session)) > 0;
  session.SendHello(store_state, config_.compression && !failed_last_time);
}

void Node::HandleHello(Session& session, const v1::Hello& hello,
                       const store::StoreState& store_state) {
  if (std::optional<Disconnect> why = session.HandleHello(hello, store_state.store_id)) {
    return session.End(*std::move(why));
  }
  if (!session.dialled()) SendHello(session, store_state);
  session.Report({.message = "connected"});
  if (session.role() == Role::kSender) {
    AdmitParent(session, sessions_, config_, environment_, parents_);
  } else {
    session.Start(std::make_unique<Receiver>(Inlet{session, config_, environment_, *sink_}));
  }
}

std::optional<Instant> Node::AdmitWaitingParents() {
  std::optional<Instant> next;
  for (auto& [id, session] : sessions_) {
    if (!session.parent_contest().has_begun() || session.ended()) continue;
    next = Earlier(next, AdmitParent(session, sessions_, config_, environment_, parents_));
  }
  return next;
}

std::pair<const Session*, const ChildReceiver*> Node::FindReceiver(std::string_view child) const {
  for (const auto& [id, session] : sessions_) {
    if (session.receiver() == nullptr) continue;
    for (const auto& [channel, offer] : session.receiver()->offers()) {
      if (offer.state() == OfferState::kAccepted && offer.child() == child) {
        return {&session, offer.receiver()};
      }
    }
  }
  return {};
}

absl::StatusOr<StreamId> Node::DigestStreamOf(std::string_view child) const {
  const Session* session = FindReceiver(child).first;
  if (session == nullptr) return absl::UnavailableError(Quoted(child) + " is not connected");
  if (!session->peer().can_digest) {
    return absl::FailedPreconditionError("the source of " + Quoted(child) +
                                         " cannot hash its data");
  }
  return session->id();
}

absl::StatusOr<size_t> Node::SendDigest(StreamId stream, Message message) {
  const auto it = sessions_.find(stream);
  if (it == sessions_.end()) return absl::UnavailableError("the connection has ended");
  return it->second.Send(std::move(message));
}

v1::Allowance Node::ShareOfBudget(size_t children, size_t of_all) const {
  const auto share = [&](size_t total) -> size_t {
    return total == 0 ? 0 : std::max<size_t>(total / std::max<size_t>(of_all, 1) * children, 1);
  };
  v1::Allowance allowance;
  allowance.set_backfill_bytes_in_flight(share(config_.backfill_bytes_in_flight));
  allowance.set_backfill_bytes_per_second(share(config_.backfill_bytes_per_second));
  return allowance;
}

std::optional<Instant> Node::SendDue(store::WriteTxn& transaction) {
  size_t catching_up = 0;
  for (const auto& [id, session] : sessions_) {
    if (session.receiver() && !session.ended())
      catching_up += session.receiver()->CountCatchingUp();
  }
  std::optional<Instant> next;
  std::optional<Presences> presences;
  for (auto& [id, session] : sessions_) {
    if (session.ended()) continue;
    if (session.receiver()) {
      const absl::Status status = session.receiver()->SendFeedback(
          ShareOfBudget(session.receiver()->CountCatchingUp(), catching_up));
      if (!status.ok()) session.End({DisconnectReason::kStore, MessageOf(status)});
      if (session.receiver()->is_busy()) next = environment_.Now();
    }
    if (session.sender() == nullptr) continue;
    if (!presences) presences = PresencesOf(transaction);
    if (const absl::Status status = session.sender()->Pump(transaction, *presences); !status.ok()) {
      transaction.NoteReadFailure(status);
      session.End({DisconnectReason::kStore, MessageOf(status)});
    } else {
      next = Earlier(next, session.sender()->WakeAt());
    }
  }
  return next;
}

}  // namespace gapless::replication
