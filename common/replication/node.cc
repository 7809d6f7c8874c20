#include "common/replication/node.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/ephemeral.h"
#include "common/replication/send/parent_admission.h"

namespace gapless {
namespace {

constexpr size_t kMaxUncompressedPeers = 4096;
constexpr size_t kMaxRemovalsPerCommit = 256;
// A commit is in memory several times over, so a stampede goes to the disk in pieces.
constexpr size_t kMaxCommitBytes = size_t{1} << 20;

absl::Status FlushDestination(const ReplicationConfig& config) {
  return config.destination == nullptr ? absl::OkStatus() : config.destination->Flush();
}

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
  absl::StatusOr<WriteTxn> transaction = store_.Begin();
  if (!transaction.ok()) {
    FailStreams(events, transaction.status());
    return std::nullopt;
  }
  EndAllIfReopened(*transaction);

  absl::Status status;
  for (size_t taken_bytes = 0; status.ok() && !events.empty();) {
    StreamEvent event = std::move(events.front());
    events = events.subspan(1);
    status = Handle(event, *transaction);
    if (const auto* received = std::get_if<MessageReceived>(&event.what)) {
      // By now it has been decompressed, and has given up its blocks.
      taken_bytes += std::max(received->bytes, received->message.ByteSizeLong());
    }
    if (!status.ok() || taken_bytes < kMaxCommitBytes) continue;
    status = FlushDestination(config_);
    if (status.ok()) status = transaction->Commit();
    taken_bytes = 0;
  }
  if (status.ok()) status = FlushDestination(config_);
  std::optional<Instant> next;
  if (status.ok()) {
    next = AdmitOffers(streams_, *transaction, children_, environment_.Now());
    status = transaction->Commit();
  }
  if (!status.ok()) {
    transaction->Abandon(status);
    FailStreams(events, status);
    return std::nullopt;
  }
  next = Earlier(next, AdmitWaitingParents());
  next = Earlier(next, SendDue(*transaction));
  DropEnded();
  return next;
}

void Node::FailStreams(std::span<StreamEvent> untaken, const absl::Status& fault) {
  for (StreamEvent& event : untaken) {
    if (auto* opened = std::get_if<StreamOpened>(&event.what)) {
      streams_.try_emplace(event.stream, environment_, config_, event.stream, std::move(*opened));
    }
  }
  EndAll({DisconnectReason::kStore, MessageOf(fault)});
}

void Node::EndAll(const Disconnect& why) {
  for (auto& [id, stream] : streams_) stream.End(why);
  DropEnded();
}

void Node::EndAllIfReopened(const WriteTxn& transaction) {
  if (std::exchange(generation_, transaction.generation()) == transaction.generation()) return;
  EndAll({DisconnectReason::kStore, "the store was reopened"});
  LoadContacts(transaction);
}

absl::Status Node::RemoveDeparted() {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  EndAllIfReopened(transaction);
  std::set<std::string> departed;
  for (const auto& [name, child_store] : transaction.children()) {
    if (IsSpent(*child_store)) departed.insert(name);
  }
  if (departed.empty()) return absl::OkStatus();
  for (const auto& [child, received] : ReceivedChildren()) departed.erase(std::string(child));
  while (departed.size() > kMaxRemovalsPerCommit) departed.erase(departed.begin());

  for (const std::string& child : departed) {
    for (auto& [id, stream] : streams_) {
      if (stream.sender) stream.sender->Withdraw(child);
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
  std::erase_if(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    if (!stream.ended) return false;
    const bool compression_failed = stream.session.compressor_failed() ||
                                    stream.ended->reason == DisconnectReason::kCompression;
    if (compression_failed && uncompressed_.size() < kMaxUncompressedPeers) {
      uncompressed_.insert(CompressionKey(stream.session));
    }
    return true;
  });
}

absl::Status Node::Handle(StreamEvent& event, WriteTxn& transaction) {
  if (auto* opened = std::get_if<StreamOpened>(&event.what)) {
    Stream& stream =
        streams_.try_emplace(event.stream, environment_, config_, event.stream, std::move(*opened))
            .first->second;
    if (stream.session.dialled()) SendHello(stream, transaction.store_state());
    return absl::OkStatus();
  }
  const auto it = streams_.find(event.stream);
  if (it == streams_.end() || it->second.ended) return absl::OkStatus();
  Stream& stream = it->second;
  if (auto* why = std::get_if<Disconnect>(&event.what)) {
    stream.End(std::move(*why), /*by_this_side=*/false);
    return absl::OkStatus();
  }
  absl::Status status = HandleMessage(stream, std::get<MessageReceived>(event.what), transaction);
  if (!IsPeerFault(status)) return status;
  stream.End({DisconnectReason::kProtocol, MessageOf(status)});
  return absl::OkStatus();
}

absl::Status Node::HandleMessage(Stream& stream, MessageReceived& received, WriteTxn& transaction) {
  Message& message = received.message;
  stream.NoteHeard(received.arrived, received.bytes);
  if (const absl::Status status = stream.session.Unwrap(message); !status.ok()) {
    stream.End({DisconnectReason::kCompression, MessageOf(status)});
    return absl::OkStatus();
  }
  switch (message.body_case()) {
    case Message::kHello:
      return HandleHello(stream, message.hello(), transaction.store_state());
    case Message::kGoodbye:
      stream.End(FromGoodbye(message.goodbye()), /*by_this_side=*/false);
      return absl::OkStatus();
    case Message::kHeartbeat:
      if (message.heartbeat().reply()) ++stream.probes_answered;
      if (message.heartbeat().probe()) {
        Message reply;
        reply.mutable_heartbeat()->set_reply(true);
        stream.session.Send(std::move(reply));
      }
      return absl::OkStatus();
    case Message::kDigestRequest:
    case Message::kDigestReply:
      if (message.has_digest_request() ? !stream.sender : !stream.receiver) {
        return absl::InvalidArgumentError("a digest goes the wrong way");
      }
      if (message.has_digest_request() &&
          !stream.session.MayCarry(message.digest_request().child())) {
        return absl::InvalidArgumentError("a digest is asked of a child that is not offered");
      }
      environment_.HandleDigest(stream.session.id(), std::move(message));
      return absl::OkStatus();
    case Message::BODY_NOT_SET:
      return absl::OkStatus();  // From a later release.
    default:
      if (stream.sender) return stream.sender->Handle(message, received.arrived, transaction);
      if (stream.receiver)
        return stream.receiver->Handle(message, received.bytes, received.arrived);
      return absl::InvalidArgumentError("a stream must start with a hello");
  }
}

void Node::SendHello(Stream& stream, const StoreState& store_state) {
  const bool failed_last_time = uncompressed_.erase(CompressionKey(stream.session)) > 0;
  stream.session.SendHello(store_state, config_.compression && !failed_last_time);
}

absl::Status Node::HandleHello(Stream& stream, const v1::Hello& hello,
                               const StoreState& store_state) {
  if (!stream.session.peer().name.empty()) return absl::InvalidArgumentError("a second hello");
  Session& session = stream.session;
  absl::Status status = session.HandleHello(hello, store_state.store_id);
  if (absl::IsFailedPrecondition(status)) {
    stream.End({DisconnectReason::kRefused, MessageOf(status)});
    return absl::OkStatus();
  }
  GAPLESS_RETURN_IF_ERROR(status);
  if (!session.dialled()) SendHello(stream, store_state);
  session.Report(false, "connected");
  if (session.role() == Role::kSender) {
    AdmitParent(stream, streams_, parents_, environment_.Now());
  } else {
    stream.receiver = std::make_unique<Receiver>(session);
  }
  return absl::OkStatus();
}

std::optional<Instant> Node::AdmitWaitingParents() {
  std::optional<Instant> next;
  for (auto& [id, stream] : streams_) {
    if (!stream.contest || stream.ended) continue;
    next = Earlier(next, AdmitParent(stream, streams_, parents_, environment_.Now()));
  }
  return next;
}

std::pair<const Stream*, const ChildReceiver*> Node::FindReceiver(std::string_view child) const {
  for (const auto& [id, stream] : streams_) {
    if (!stream.receiver) continue;
    for (const auto& [channel, offer] : stream.receiver->offers()) {
      if (offer.receiver && offer.child == child) return {&stream, offer.receiver.get()};
    }
  }
  return {};
}

absl::StatusOr<StreamId> Node::DigestStreamOf(std::string_view child) const {
  const Stream* stream = FindReceiver(child).first;
  if (stream == nullptr) return absl::UnavailableError(Quoted(child) + " is not connected");
  if (!stream->session.peer().can_digest) {
    return absl::FailedPreconditionError("the source of " + Quoted(child) +
                                         " cannot hash its data");
  }
  return stream->session.id();
}

absl::StatusOr<size_t> Node::SendDigest(StreamId stream, Message message) {
  const auto it = streams_.find(stream);
  if (it == streams_.end()) return absl::UnavailableError("the connection has ended");
  return it->second.session.Send(std::move(message));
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

std::optional<Instant> Node::SendDue(WriteTxn& transaction) {
  size_t catching_up = 0;
  for (const auto& [id, stream] : streams_) {
    if (stream.receiver && !stream.ended) catching_up += stream.receiver->CountCatchingUp();
  }
  std::optional<Instant> next;
  std::optional<Presences> presences;
  for (auto& [id, stream] : streams_) {
    if (stream.ended) continue;
    if (stream.receiver) {
      stream.receiver->SendFeedback(ShareOfBudget(stream.receiver->CountCatchingUp(), catching_up));
    }
    if (!stream.sender) continue;
    if (!presences) presences = PresencesOf(transaction);
    if (const absl::Status status = stream.sender->Pump(transaction, *presences); !status.ok()) {
      transaction.NoteReadFailure(status);
      stream.End({DisconnectReason::kStore, MessageOf(status)});
    } else {
      next = Earlier(next, stream.sender->WakeAt());
    }
  }
  return next;
}

}  // namespace gapless
