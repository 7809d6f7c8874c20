// How a node takes in the events of its streams.

#include <algorithm>
#include <map>
#include <vector>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/node.h"
#include "common/replication/send/parent_admission.h"
#include "common/replication/siblings/lender.h"

namespace gapless::replication {
namespace {

// A commit is in memory several times over. So when many children catch up at once, their batches
// go to the disk in pieces of this size.
constexpr size_t kMaxCommitBytes = size_t{1} << 20;

size_t BytesOf(const StreamEvent& event) {
  const auto* received = std::get_if<MessageReceived>(&event.what);
  if (received == nullptr) return 0;
  const Message& message = received->message;
  if (!message.has_zstd()) return std::max(received->bytes, message.ByteSizeLong());
  return std::min<uint64_t>(ZstdContentBytes(message.zstd()), kMaxMessageBytes);
}

bool MayConcernOthers(const Message& message) {
  if (message.has_heartbeat()) return message.heartbeat().reply();
  return !message.has_batch() && !message.has_feedback() && !message.has_errand() &&
         !message.has_delivery() && !message.has_inventory() && !message.has_note();
}

}  // namespace

absl::Status Node::HandleAll(std::span<StreamEvent>& events, store::WriteTxn& transaction) {
  while (!events.empty()) {
    // Each child comes by one session, so the receiving sessions can work side by side.
    std::map<StreamId, std::vector<StreamEvent>> by_stream;
    std::vector<Session*> receiving;
    size_t bytes = 0;
    while (!events.empty() && bytes < kMaxCommitBytes) {
      StreamEvent event = std::move(events.front());
      events = events.subspan(1);
      bytes += BytesOf(event);
      agenda_.Add(event.stream);
      const auto it = sessions_.find(event.stream);
      if (it == sessions_.end() || it->second.receiver() == nullptr) {
        GAPLESS_RETURN_IF_ERROR(Handle(event, transaction));
        continue;
      }
      std::vector<StreamEvent>& queued = by_stream[event.stream];
      if (queued.empty()) receiving.push_back(&it->second);
      queued.push_back(std::move(event));
    }
    const auto handle_queued = [&](Session& session) {
      for (StreamEvent& event : std::exchange(by_stream.at(session.id()), {})) {
        GAPLESS_RETURN_IF_ERROR(Handle(event, transaction));
      }
      return absl::OkStatus();
    };
    GAPLESS_RETURN_IF_ERROR(InParallel(receiving, transaction, handle_queued));
    if (bytes < kMaxCommitBytes) break;
    GAPLESS_RETURN_IF_ERROR(sink_->Flush());
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  return absl::OkStatus();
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
  session.NoteHeard(received);
  const absl::Status unwrapped = session.Unwrap(message);
  if (MayConcernOthers(message)) agenda_.RequestSweep();
  if (!unwrapped.ok()) {
    session.End({DisconnectReason::kCompression, MessageOf(unwrapped)});
  } else if (message.body_case() == Message::BODY_NOT_SET) {
    // The message is of a kind that only a later release knows.
  } else if (message.has_hello()) {
    HandleHello(session, message.hello(), transaction.store_state());
  } else if (message.has_goodbye()) {
    session.End(Disconnect::From(message.goodbye()), /*by_this_side=*/false);
  } else if (message.has_heartbeat()) {
    session.HandleHeartbeat(message.heartbeat());
  } else if (message.has_digest_request() || message.has_digest_reply()) {
    HandleDigest(session, std::move(message));
  } else if (message.has_decisions() && !session.peer().runs.empty()) {
    const absl::Status fault = session.decisions().Handle(session, message.decisions());
    if (!fault.ok()) session.End({DisconnectReason::kProtocol, MessageOf(fault)});
  } else if (message.has_note() && session.is_sibling() && !session.peer().runs.empty()) {
    notes_.Take(session, std::move(*message.mutable_note()));
  } else if (Sender* sender = session.sender()) {
    const absl::Status fault = sender->Handle(message, received.arrived, transaction);
    if (!fault.ok()) session.End({DisconnectReason::kProtocol, MessageOf(fault)});
  } else if (Lender* lender = session.lender()) {
    const absl::Status fault = lender->Handle(message);
    if (!fault.ok()) session.End({DisconnectReason::kProtocol, MessageOf(fault)});
  } else if (Receiver* receiver = session.receiver(); receiver || mender_.Has(session)) {
    const ApplyResult result = receiver
                                   ? receiver->Handle(message, received.bytes, received.arrived)
                                   : mender_.Handle(session, message, received.bytes, transaction);
    if (result.kind == ApplyResult::Kind::kLocalFailure) return result.error;
    if (!result.ok()) session.End({DisconnectReason::kProtocol, MessageOf(result.error)});
  } else {
    session.End({DisconnectReason::kProtocol, "a stream must start with a hello"});
  }
  return absl::OkStatus();
}

void Node::HandleDigest(Session& session, Message message) {
  const bool is_request = message.has_digest_request();
  const bool answers = session.sender() != nullptr || session.lender() != nullptr;
  const bool asks = session.receiver() != nullptr || mender_.Has(session);
  if (is_request ? !answers : !asks) {
    session.End({DisconnectReason::kProtocol, "a digest goes the wrong way"});
  } else if (is_request && !session.MayCarry(message.digest_request().child())) {
    session.End({DisconnectReason::kProtocol, "a digest is asked of a child that is not offered"});
  } else {
    environment_.HandleDigest(session.id(), std::move(message));
  }
}

void Node::SendHello(Session& session, const store::StoreState& store_state) {
  const bool failed_last_time = uncompressed_.erase(session.route()) > 0;
  session.SendHello(store_state, config_.compression && !failed_last_time);
}

void Node::HandleHello(Session& session, const v1::Hello& hello,
                       const store::StoreState& store_state) {
  if (std::optional<Disconnect> why = session.HandleHello(hello, store_state)) {
    return session.End(*std::move(why));
  }
  if (!session.dialled()) SendHello(session, store_state);
  session.Report({.message = "connected"});
  if (session.is_sibling() && session.role() == Role::kSender) {
    session.Start(std::make_unique<Lender>(session, config_, referrals_));
  } else if (session.is_sibling()) {
    mender_.Add(session);
  } else if (session.role() == Role::kSender) {
    AdmitParent(session, sessions_, config_, environment_, senders_);
  } else {
    session.Start(
        std::make_unique<Receiver>(Inlet{session, config_, environment_, *sink_, referrals_}));
  }
}

}  // namespace gapless::replication
