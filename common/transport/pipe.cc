#include "common/transport/pipe.h"

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"

namespace gapless::transport {
namespace {

constexpr Millis kCloseGrace = std::chrono::seconds(1);

}  // namespace

void Pipe::Start(replication::StreamOpened opened, std::optional<access::Permit> permit) {
  const MutexLock lock(mutex_);
  if (cancel_at_) return;
  if (permit) opened.only_child = permit->only_child();
  permit_ = std::move(permit);
  liveness_.NoteHeard(MonotonicNow());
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
  liveness_.NoteSent(MonotonicNow());
  outgoing_bytes_ += message.ByteSizeLong();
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
  liveness_.NoteHeard(now);
  has_heard_ = true;
  if (is_finished_) return;
  const size_t bytes = incoming_.ByteSizeLong();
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
  if (has_ended_ || cancel_at_ || !has_heard_ || !liveness_.MayBeInMessage(now)) return;
  liveness_.NoteReceived(traffic.BytesFrom(SocketAddress()), now);
}

void Pipe::Tick(Instant now) {
  const MutexLock lock(mutex_);
  if (has_ended_) return;
  if (is_reading_paused_) liveness_.NoteHeard(now);
  if (!cancel_at_ && liveness_.HasTimedOut(now)) {
    BeginClosing(replication::Disconnect{
        replication::DisconnectReason::kTimeout,
        absl::StrCat("nothing heard for ", replication::kSilenceTimeout.count() / 1000, " s")});
    cancel_at_ = now;
  }
  if (cancel_at_) {
    if (now >= *cancel_at_) Cancel();
  } else if (outgoing_.empty() && liveness_.NeedsHeartbeat(now)) {
    replication::Message heartbeat;
    heartbeat.mutable_heartbeat();
    Enqueue(std::move(heartbeat));
  }
}

void Pipe::OnEnded(std::string detail, replication::DisconnectReason reason) {
  const MutexLock lock(mutex_);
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
  return Outcome{*why_, has_heard_};
}

}  // namespace gapless::transport
