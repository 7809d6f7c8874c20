#pragma once

#include <cstdint>

#include "common/replication/protocol.h"

namespace gapless::replication {

// Decides when a stream needs a heartbeat, and when its peer is gone. The transport runs this apart
// from the protocol's thread, so that a service with a slow disk is not taken for dead.
class Liveness {
 public:
  explicit Liveness(Instant now) : sent_(now), heard_(now), message_heard_(now) {}

  void NoteSent(Instant now) { sent_ = now; }
  void NoteHeard(Instant now) {
    heard_ = message_heard_ = now;
    is_counting_ = false;
  }

  // No whole message has come for a while, so one may be trickling in. Call NoteReceived then.
  bool MayBeInMessage(Instant now) const {
    return is_counting_ || now - heard_ >= 2 * kHeartbeatInterval;
  }
  // `bytes` counts all that has ever arrived on the connection.
  void NoteReceived(uint64_t bytes, Instant now) {
    const bool has_grown = is_counting_ && bytes >= received_ + kBytesThatShowLife;
    if (has_grown && now - message_heard_ < kLongestMessage) heard_ = now;
    if (has_grown || !is_counting_ || bytes < received_) received_ = bytes;
    is_counting_ = true;
  }

  bool NeedsHeartbeat(Instant now) const { return now - sent_ >= kHeartbeatInterval; }
  bool HasTimedOut(Instant now) const { return now - heard_ >= kSilenceTimeout; }

 private:
  // A proxy may answer heartbeats with pings though the peer behind it is gone. So only more bytes
  // than those pings count as a sign of life.
  static constexpr uint64_t kBytesThatShowLife = 512;
  // The bytes may belong to another stream on the connection, so they keep this stream alive only
  // for so long. The largest message takes 7 minutes at 9.6 kbit/s.
  static constexpr Millis kLongestMessage = std::chrono::minutes(10);

  Instant sent_;
  Instant heard_;
  Instant message_heard_;
  bool is_counting_ = false;
  uint64_t received_ = 0;
};

}  // namespace gapless::replication
