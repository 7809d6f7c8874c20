#pragma once

#include <cstdint>

#include "common/replication/environment.h"

namespace gapless::replication {

// Some load balancers forget a connection after 4 idle minutes.
inline constexpr Millis kLongestIdleness = std::chrono::seconds(230);

// As TCP has measured it.
struct RoundTrip {
  Millis least{0};
  Millis lately{0};  // It includes the wait behind this side's own bytes.
};

// Decides when a stream needs a heartbeat, and when its peer is gone. Each message promises when
// the next will come, going by how often data has come lately, and silence counts from then. The
// transport runs this apart from the protocol's thread, so that a service with a slow disk is not
// taken for dead.
class Liveness {
 public:
  Liveness(Role role, Instant now);

  // Puts the promise into a message that is about to be sent.
  void Stamp(Message& message, Instant now);
  void NoteHeard(const Message& message, Instant now);
  // This side is not listening, so it cannot blame the peer.
  void Excuse(Instant now);

  // The peer's message is overdue, so it may be trickling in. Call NoteTraffic then.
  bool MayBeInMessage(Instant now) const {
    return is_counting_ || now >= hear_by_ + kShortestPromise;
  }
  // `received` counts all bytes that have ever arrived on the connection.
  void NoteTraffic(uint64_t received, RoundTrip round_trip, Instant now);

  bool NeedsHeartbeat(Instant now) const { return now >= speak_by_; }
  // The next data is expected so late that something else must keep the way open.
  bool NeedsKeepalive(Instant now) const {
    return role_ == Role::kSender && speak_by_ > now + kLongestIdleness;
  }
  bool HasTimedOut(Instant now) const { return now >= hear_by_ + grace_; }
  Instant last_heard() const { return last_heard_; }

 private:
  void NoteData(Instant now);

  Role role_;
  bool has_spoken_ = false;
  bool may_be_quiet_ = false;
  Instant speak_by_;
  Instant last_data_;  // The last message of this side's that was no heartbeat.
  // The silence before the present burst of data.
  Millis pause_{0};
  Instant pause_ended_;
  Instant delivered_by_;  // What this side has sent has crossed even the thinnest link by then.

  Instant last_heard_;
  Instant hear_by_;
  Millis grace_ = kSilenceTimeout - kShortestPromise;
  bool is_counting_ = false;
  Instant counting_since_;
  uint64_t received_ = 0;
};

// How soon the sender of `message` will send another.
Millis PromiseOf(const Message& message);

}  // namespace gapless::replication
