#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "common/access/permit.h"
#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/replication/liveness.h"
#include "common/transport/inbox.h"
#include "common/transport/redial.h"
#include "common/transport/socket_traffic.h"

namespace gapless::transport {

// One replication stream over a gRPC call, on either end of it: the queue of messages to write, the
// heartbeats and the time-out. A subclass supplies the call. Safe from any thread.
class Pipe {
 public:
  // What a call costs at most before its first message, with a certificate on either side.
  static constexpr uint64_t kHandshakeBytes = 6000;

  struct Outcome {
    replication::Disconnect why;
    Reach reach{};
  };

  Pipe(replication::StreamId id, Inbox& inbox, size_t buffer_bytes)
      : id_(id), inbox_(inbox), buffer_bytes_(buffer_bytes) {}
  virtual ~Pipe() = default;

  replication::StreamId id() const { return id_; }

  void Send(replication::Message message);
  // Drops what is queued but for a goodbye, and ends the call within a second.
  void Close(const replication::Disconnect& why);
  // Reads on, if a full receive buffer had stopped it.
  void Resume();
  void Tick(Instant now);
  // Counts the bytes of an unfinished message as a sign of life. Call it about once a second.
  void ReviewTraffic(SocketTraffic& traffic, Instant now);
  // What the stream has cost on the link since the last call. Call it about once a second, and once
  // after the end.
  uint64_t TakeLinkBytes(SocketTraffic& traffic);
  // Ends the stream if the peer's credential has been revoked.
  void ReviewPermit();

  bool has_heard() const;
  // Set once gRPC is done with the call. The pipe must live until then.
  std::optional<Outcome> outcome() const;

 protected:
  // Called with the lock held, so none may call back.
  virtual void Read(replication::Message& message) = 0;
  virtual void Write(const replication::Message& message) = 0;
  // At most once, with no write under way. No read or write follows.
  virtual void Finish(const replication::Disconnect& why) = 0;
  virtual void Cancel() = 0;
  // The peer's HOST:PORT, which is numeric once it has been heard.
  virtual std::string SocketAddress(bool has_heard) const = 0;

  // Nothing is read before this, and the protocol does not know of the stream.
  void Start(replication::StreamOpened opened, std::optional<access::Permit> permit);
  // Tells the peer why, and closes.
  void Refuse(const std::string& detail);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  // `detail` is gRPC's account of how the call ended.
  void OnEnded(std::string detail,
               replication::DisconnectReason reason = replication::DisconnectReason::kLink,
               Reach reach = Reach::kHost);

 private:
  void Enqueue(replication::Message message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SayGoodbye(const replication::Disconnect& why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Stops taking messages. Only the first reason counts.
  void BeginClosing(std::optional<replication::Disconnect> why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const replication::StreamId id_;
  Inbox& inbox_;
  const size_t buffer_bytes_;

  mutable Mutex mutex_;
  replication::Liveness liveness_ ABSL_GUARDED_BY(mutex_){{}, MonotonicNow()};
  std::optional<access::Permit> permit_ ABSL_GUARDED_BY(mutex_);
  replication::Message incoming_ ABSL_GUARDED_BY(mutex_);
  std::deque<replication::Message> outgoing_
      ABSL_GUARDED_BY(mutex_);  // The first is being written.
  size_t outgoing_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // What TakeLinkBytes has given, and the messages since it last saw the socket.
  uint64_t link_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t unseen_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Reach reach_ ABSL_GUARDED_BY(mutex_){};
  bool has_keepalive_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_started_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_heard_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_reading_paused_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Instant> cancel_at_ ABSL_GUARDED_BY(mutex_);  // Set while closing.
  std::optional<replication::Disconnect> why_ ABSL_GUARDED_BY(mutex_);
  bool is_finished_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gapless::transport
