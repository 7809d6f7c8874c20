#include "common/transport/pipe.h"

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"

namespace gapless::transport {
namespace {

constexpr Millis kCloseGrace = std::chrono::seconds(1);

// A socket is gone before its call has ended, so what it did last must be estimated, from above.
constexpr uint64_t kBytesAroundMessage = 200;
constexpr uint64_t kClosingBytes = 600;
constexpr uint64_t kBytesOfNoAnswer = 300;

uint64_t EstimateLinkBytes(size_t message_bytes) {
  return message_bytes + message_bytes / 8 + kBytesAroundMessage;
}

}  // namespace

void Pipe::Start(replication::StreamOpened opened, std::optional<access::Permit> permit) {
  const MutexLock lock(mutex_);
  if (cancel_at_) return;
  if (permit && opened.only_child.empty()) opened.only_child = permit->only_child();
  if (permit && !opened.may_delete) opened.may_delete = permit->CheckFor(access::Right::kDelete);
  permit_ = std::move(permit);
  liveness_ = {opened.role, MonotonicNow()};
  is_started_ = true;
  inbox_.Push({id_, std::move(opened)});
  Read(incoming_);
}

void Pipe::Refuse(const std::string& detail) {
  const MutexLock lock(mutex_);
  if (cancel_at_) return;
  SayGoodbye({replication::DisconnectReason::kRefused, detail});
}

void Pipe::SayGoodbye(const replication::Disconnect& why) {
  if (!cancel_at_) Enqueue(why.ToGoodbye());
  BeginClosing(why);
}

void Pipe::ReviewPermit() {
  const MutexLock lock(mutex_);
  if (!permit_ || cancel_at_) return;
  if (const absl::Status status = permit_->Review(); !status.ok()) {
    SayGoodbye({replication::DisconnectReason::kRefused,
                absl::StrCat("the credential no longer holds: ", status.message())});
  }
}

void Pipe::Send(replication::Message message) {
  const MutexLock lock(mutex_);
  if (cancel_at_) return;
  // The protocol keeps less than one buffer in flight, unless the peer acknowledges blindly.
  if (outgoing_bytes_ > 2 * buffer_bytes_) {
    BeginClosing(replication::Disconnect{replication::DisconnectReason::kProtocol,
                                         "the peer does not read what it is sent"});
    return;
  }
  Enqueue(std::move(message));
}

void Pipe::Enqueue(replication::Message message) {
  liveness_.Stamp(message, MonotonicNow());
  const size_t bytes = message.ByteSizeLong();
  outgoing_bytes_ += bytes;
  unseen_bytes_ += EstimateLinkBytes(bytes);
  outgoing_.push_back(std::move(message));
  if (outgoing_.size() == 1) WriteNext();
}

void Pipe::WriteNext() {
  if (!outgoing_.empty()) {
    Write(outgoing_.front());
  } else if (cancel_at_ && !std::exchange(is_finished_, true)) {
    Finish(why_.value_or(replication::Disconnect{}));
  }
}

void Pipe::OnWritten(bool ok) {
  const MutexLock lock(mutex_);
  outgoing_bytes_ -= outgoing_.front().GetCachedSize();
  outgoing_.pop_front();
  if (ok) return WriteNext();
  outgoing_.clear();
  BeginClosing(std::nullopt);
}

void Pipe::OnRead(bool ok) {
  const MutexLock lock(mutex_);
  if (!ok) return BeginClosing(std::nullopt);
  const Instant now = MonotonicNow();
  liveness_.NoteHeard(incoming_, now);
  has_heard_ = true;
  if (is_finished_) return;
  const size_t bytes = incoming_.ByteSizeLong();
  unseen_bytes_ += EstimateLinkBytes(bytes);
  // The call may end before the protocol has read why.
  if (incoming_.has_goodbye() && !why_) why_ = replication::Disconnect::From(incoming_.goodbye());
  // A listener takes larger messages, for the sake of its other calls.
  if (bytes > replication::kMaxMessageBytes) {
    return SayGoodbye({replication::DisconnectReason::kProtocol,
                       absl::StrCat("a message of ", bytes, " bytes, and the limit is ",
                                    replication::kMaxMessageBytes)});
  }
  const size_t waiting =
      inbox_.Push({id_, replication::MessageReceived{std::exchange(incoming_, {}), bytes, now}});
  is_reading_paused_ = waiting >= buffer_bytes_;
  if (!is_reading_paused_) Read(incoming_);
}

void Pipe::Resume() {
  const MutexLock lock(mutex_);
  if (std::exchange(is_reading_paused_, false) && !is_finished_) Read(incoming_);
}

void Pipe::Close(const replication::Disconnect& why) {
  const MutexLock lock(mutex_);
  BeginClosing(why);
}

void Pipe::BeginClosing(std::optional<replication::Disconnect> why) {
  if (!why_) why_ = std::move(why);
  if (!cancel_at_) cancel_at_ = MonotonicNow() + kCloseGrace;
  if (outgoing_.empty()) return WriteNext();
  std::optional<replication::Message> goodbye;
  if (outgoing_.size() > 1 && outgoing_.back().has_goodbye()) goodbye = std::move(outgoing_.back());
  outgoing_.resize(1);
  if (goodbye) outgoing_.push_back(*std::move(goodbye));
}

void Pipe::ReviewTraffic(SocketTraffic& traffic, Instant now) {
  const MutexLock lock(mutex_);
  if (has_ended_ || cancel_at_) return;
  if (liveness_.NeedsKeepalive(now) && !std::exchange(has_keepalive_, true)) {
    traffic.KeepAlive(SocketAddress(has_heard_), replication::kLongestIdleness);
  }
  if (!liveness_.MayBeInMessage(now)) return;
  const SocketTraffic::Figures figures = traffic.With(SocketAddress(has_heard_));
  liveness_.NoteTraffic(figures.received, figures.round_trip, now);
}

uint64_t Pipe::TakeLinkBytes(SocketTraffic& traffic) {
  const MutexLock lock(mutex_);
  if (has_ended_) {
    if (reach_ == Reach::kNothing) return kBytesOfNoAnswer;
    const bool has_shaken_hands =
        has_heard_ || why_.value().reason != replication::DisconnectReason::kLink;
    return (link_bytes_ == 0 && has_shaken_hands ? kHandshakeBytes : 0) +
           std::exchange(unseen_bytes_, 0) + kClosingBytes;
  }
  const uint64_t total = has_heard_ ? traffic.With(SocketAddress(true)).on_link : 0;
  if (total <= link_bytes_) return 0;
  unseen_bytes_ = 0;
  return total - std::exchange(link_bytes_, total);
}

void Pipe::Tick(Instant now) {
  const MutexLock lock(mutex_);
  if (has_ended_) return;
  if (is_reading_paused_) liveness_.Excuse(now);
  const auto silence = std::chrono::floor<std::chrono::seconds>(now - liveness_.last_heard());
  if (!cancel_at_ && liveness_.HasTimedOut(now)) {
    BeginClosing(replication::Disconnect{
        replication::DisconnectReason::kTimeout,
        absl::StrCat(has_heard_ ? "" : "unreachable: ", "nothing heard for ", silence.count(),
                     " s")});
    cancel_at_ = now;
  }
  if (cancel_at_) {
    if (now >= *cancel_at_) Cancel();
  } else if (is_started_ && outgoing_.empty() && liveness_.NeedsHeartbeat(now)) {
    replication::Message heartbeat;
    heartbeat.mutable_heartbeat();
    Enqueue(std::move(heartbeat));
  }
}

void Pipe::OnEnded(std::string detail, replication::DisconnectReason reason, Reach reach) {
  const MutexLock lock(mutex_);
  reach_ = has_heard_ ? Reach::kPeer : reach;
  if (!why_) why_ = replication::Disconnect{reason, std::move(detail)};
  inbox_.Push({id_, *why_});
  // A dial that is refused here ends without a call, so there is none to finish.
  has_ended_ = is_finished_ = true;
}

bool Pipe::has_heard() const {
  const MutexLock lock(mutex_);
  return has_heard_;
}

std::optional<Pipe::Outcome> Pipe::outcome() const {
  const MutexLock lock(mutex_);
  if (!has_ended_ || !why_) return std::nullopt;
  return Outcome{*why_, reach_};
}

}  // namespace gapless::transport
