#include "common/replication/session.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/model/series_name.h"
#include "common/replication/liveness.h"
#include "common/replication/receive/receiver.h"
#include "common/replication/send/sender.h"
#include "common/replication/siblings/lender.h"

namespace gapless::replication {
namespace {

// Below this, zstd's own header eats the gain.
constexpr size_t kMinCompressedBytes = 200;

// An address that was this parent's may pass to another.
constexpr Millis kOwnAddressPause = std::chrono::minutes(10);

bool Has(const v1::Hello& hello, v1::Capability capability) {
  return std::ranges::count(hello.capabilities(), capability) > 0;
}

}  // namespace

Session::Session(Environment& environment, const ReplicationConfig& config, StreamId id,
                 StreamOpened opened)
    : environment_(environment), config_(config), id_(id), opened_(std::move(opened)) {}

Session::~Session() = default;

bool Session::HasSameRoute(const Session& other) const {
  if (dialled() != other.dialled()) return false;
  return dialled() ? address() == other.address()
                   : peer_.dialled_address == other.peer_.dialled_address;
}

void Session::SendHello(const store::StoreState& store_state, bool offer_compression) {
  Message message;
  v1::Hello& hello = *message.mutable_hello();
  hello.set_version(kProtocolVersion);
  hello.set_oldest_version(kProtocolVersion);
  if (offer_compression) hello.add_capabilities(v1::CAPABILITY_ZSTD);
  if (offer_compression && role() == Role::kReceiver)
    hello.add_capabilities(v1::CAPABILITY_HISTORY);
  if (role() == Role::kSender || config_.backfill) hello.add_capabilities(v1::CAPABILITY_BACKFILL);
  hello.add_capabilities(v1::CAPABILITY_DIGEST);
  hello.set_name(store_state.name);
  hello.set_store_id(Raw(store_state.store_id));
  PutRuns(store_state.runs, *hello.mutable_runs());
  hello.set_clock(ToUnixMillis(environment_.WallClock()));
  hello.set_buffer_bytes(config_.buffer_bytes);
  if (dialled()) hello.set_dialled_address(address());
  Send(std::move(message));
  offers_compression_ = offer_compression;
}

std::optional<Disconnect> Session::HandleHello(const v1::Hello& hello,
                                               const store::StoreState& own) {
  if (!peer_.name.empty()) return Disconnect{DisconnectReason::kProtocol, "a second hello"};
  if (const absl::Status status = CheckNodeName(hello.name()); !status.ok()) {
    return Disconnect{DisconnectReason::kProtocol, MessageOf(status)};
  }
  peer_.name = hello.name();
  if (hello.oldest_version() > kProtocolVersion || hello.version() < kProtocolVersion) {
    return Disconnect{
        DisconnectReason::kRefused,
        absl::StrCat("one side speaks protocol versions ", hello.oldest_version(), " to ",
                     hello.version(), " and the other ", kProtocolVersion, ": upgrade the older")};
  }
  if (StoreId{hello.store_id()} == own.store_id) {
    if (is_sibling() && !hello.runs().empty() &&
        RunId{hello.runs().rbegin()->id()} == own.runs.back().id) {
      return Disconnect{DisconnectReason::kSchedule, std::string(kOwnAddress), kOwnAddressPause};
    }
    return Disconnect{DisconnectReason::kRefused,
                      peer_.name + " is pointed at itself, or at a copy of its own data directory"};
  }
  if (const absl::Status status = ReadPeer(hello); !status.ok()) {
    return Disconnect{DisconnectReason::kProtocol, MessageOf(status)};
  }
  return std::nullopt;
}

absl::Status Session::ReadPeer(const v1::Hello& hello) {
  GAPLESS_ASSIGN_OR_RETURN(peer_.runs, GetRuns(hello.runs()));
  if (peer_.runs.empty()) return absl::InvalidArgumentError("the hello names no run");
  if (hello.buffer_bytes() < 4 * config_.max_message_bytes) {
    return absl::InvalidArgumentError("the buffer holds fewer than four of the largest message");
  }
  peer_.store_id = StoreId{hello.store_id()};
  peer_.clock = ClampedTime(hello.clock());
  peer_.clock_skew = peer_.clock - environment_.WallClock();
  peer_.buffer_bytes = hello.buffer_bytes();
  peer_.can_backfill = Has(hello, v1::CAPABILITY_BACKFILL);
  peer_.can_digest = Has(hello, v1::CAPABILITY_DIGEST);
  peer_.keeps_history = Has(hello, v1::CAPABILITY_HISTORY);
  peer_.dialled_address = PeerText(hello.dialled_address());
  peer_takes_compression_ = Has(hello, v1::CAPABILITY_ZSTD);
  return absl::OkStatus();
}

void Session::Start(std::unique_ptr<Sender> sender) {
  parent_contest_ = {};
  sender_ = std::move(sender);
}

void Session::Start(std::unique_ptr<Receiver> receiver) { receiver_ = std::move(receiver); }

void Session::Start(std::unique_ptr<Lender> lender) { lender_ = std::move(lender); }

size_t Session::Send(Message message, bool is_link_thin) {
  size_t bytes = message.ByteSizeLong();
  if (is_compressed() && !compressor_failed_ && bytes >= kMinCompressedBytes) {
    const bool joins_history = is_link_thin && peer_.keeps_history;
    const std::string plain = message.SerializeAsString();
    auto frame = environment_.Compress(plain, joins_history ? history_ : std::string_view());
    if (!frame.ok()) {
      compressor_failed_ = true;
      Report({.is_fault = true,
              .message = "compression failed and is turned off",
              .detail = MessageOf(frame.status())});
    } else if (joins_history || frame->size() + frame->size() / 64 + 8 < bytes) {
      message.set_zstd(*std::move(frame));
      message.set_joins_history(joins_history);
      if (joins_history) AddToHistory(plain, history_);
      bytes = message.ByteSizeLong();
    }
  }
  environment_.Send(id_, std::move(message));
  return bytes;
}

absl::Status Session::Unwrap(Message& message) {
  if (!message.has_zstd()) return absl::OkStatus();
  if (!is_compressed()) return absl::DataLossError("a message is compressed against the agreement");
  GAPLESS_ASSIGN_OR_RETURN(const std::string bytes,
                           ZstdDecompress(message.zstd(), kMaxMessageBytes,
                                          message.joins_history() ? history_ : std::string_view()));
  if (message.joins_history()) AddToHistory(bytes, history_);
  if (!message.ParseFromString(bytes) || message.has_zstd()) {
    return absl::DataLossError("a compressed message is malformed");
  }
  return absl::OkStatus();
}

uint64_t Session::Probe() {
  Message message;
  message.mutable_heartbeat()->set_probe(true);
  Send(std::move(message));
  return ++probes_sent_;
}

void Session::HandleHeartbeat(const v1::Heartbeat& heartbeat) {
  if (heartbeat.reply()) ++probes_answered_;
  if (!heartbeat.probe()) return;
  Message reply;
  reply.mutable_heartbeat()->set_reply(true);
  Send(std::move(reply));
}

void Session::NoteHeard(const MessageReceived& received) {
  constexpr size_t kLargeMessageBytes = 512;
  if (received.bytes >= kLargeMessageBytes && last_heard_ != Instant()) {
    slowness_ = std::max(slowness_, received.arrived - hear_by_);
  }
  last_heard_ = received.arrived;
  hear_by_ = last_heard_ + PromiseOf(received.message);
}

Time Session::LastContact() const {
  return environment_.WallClock() -
         std::chrono::duration_cast<Millis>(environment_.Now() - last_heard_);
}

void Session::Report(Notice notice) const {
  notice.peer = peer_.name;
  notice.address = address();
  environment_.Report(notice);
}

void Session::End(Disconnect why, bool by_this_side) {
  if (ended_) return;
  if (sender_) sender_->NoteDisconnect(why);
  if (receiver_) receiver_->NoteDisconnect(why);
  const std::string_view reason = kDisconnectReasonNames.at(Raw(why.reason));
  if (by_this_side) environment_.Send(id_, why.ToGoodbye());
  // The transport logs a call that never reached a peer.
  if (!why.detail.ends_with(kOwnAddress) &&
      (by_this_side || !peer_.name.empty() || why.reason != DisconnectReason::kLink)) {
    Report({.is_fault = why.reason != DisconnectReason::kShutdown &&
                        why.reason != DisconnectReason::kSchedule,
            .message = "disconnected",
            .detail = std::string(reason) + ": " + why.detail});
  }
  environment_.Close(id_, why);
  ended_ = std::move(why);
}

}  // namespace gapless::replication
