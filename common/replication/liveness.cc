#include "common/replication/liveness.h"

#include <algorithm>

namespace gapless::replication {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

constexpr Millis kLongestPromise = minutes(20);
constexpr Millis kLongestBurst = seconds(5);
constexpr int kPromisePerSilence = 4;

// A proxy may answer heartbeats with pings though the peer behind it is gone. So only more bytes
// than those pings count as a sign of life.
constexpr uint64_t kBytesThatShowLife = 512;
// The bytes may belong to another stream on the connection, so they keep this stream alive only for
// so long. The largest message takes 7 minutes at 9.6 kbit/s.
constexpr Millis kLongestMessage = minutes(10);
constexpr Millis kSlowestByte{5};
// TCP doubles its wait each time that a packet is lost, so this outlasts three losses in a row.
constexpr int kRoundTripsOfGrace = 8;
// A backlog fills the queue of a thin link, and so multiplies its round trip. To allow as much for
// that would sleep through the next time that a link which comes and goes is up.
constexpr int kQueuedRoundTripsOfGrace = 4;
constexpr Millis kLongestGrace = minutes(2);

Millis Between(Instant from, Instant to) { return std::chrono::floor<Millis>(to - from); }

}  // namespace

Millis PromiseOf(const Message& message) {
  return std::clamp<Millis>(seconds(message.next_within_seconds()), kShortestPromise,
                            kLongestPromise);
}

Liveness::Liveness(Role role, Instant now)
    : role_(role),
      speak_by_(now + kShortestPromise),
      last_data_(now),
      last_heard_(now),
      hear_by_(now + kShortestPromise) {}

void Liveness::NoteData(Instant now) {
  const Millis pause = Between(std::exchange(last_data_, now), now);
  if (pause >= pause_ || now - pause_ended_ > kLongestBurst) {
    pause_ = pause;
    pause_ended_ = now;
  }
}

void Liveness::Stamp(Message& message, Instant now) {
  const bool is_data = !message.has_heartbeat();
  if (is_data) NoteData(now);
  const Millis until_data = Between(now, last_data_ + pause_ + pause_ / 8 + seconds(1));
  // A receiver's heartbeats add nothing to a sender's, since it must answer each batch anyway.
  const Millis when_idle = std::min(kPromisePerSilence * Between(last_data_, now),
                                    role_ == Role::kSender ? kLongestIdleness : kLongestPromise);
  const Millis wish = std::max(until_data, when_idle);
  const Millis longest = may_be_quiet_ ? kLongestPromise : kShortestPromise;
  const auto promise = std::chrono::floor<seconds>(std::clamp(wish, kShortestPromise, longest));
  if (!std::exchange(has_spoken_, true) || promise > kShortestPromise) {
    message.set_next_within_seconds(promise.count());
  }
  speak_by_ = now + promise;

  if (!is_data || role_ != Role::kSender) return;
  const Millis crossing = kSlowestByte * static_cast<int64_t>(message.ByteSizeLong());
  delivered_by_ = std::min<Instant>(std::max(delivered_by_, now) + crossing, now + kLongestMessage);
  hear_by_ = std::min(hear_by_, delivered_by_ + kShortestPromise);
}

void Liveness::NoteHeard(const Message& message, Instant now) {
  may_be_quiet_ |= message.has_next_within_seconds();
  last_heard_ = now;
  hear_by_ = now + PromiseOf(message);
  is_counting_ = false;
  if (role_ == Role::kReceiver && !message.has_heartbeat()) {
    speak_by_ = std::min(speak_by_, now + kShortestPromise);
  }
}

void Liveness::Excuse(Instant now) {
  last_heard_ = now;
  hear_by_ = std::max(hear_by_, now + kShortestPromise);
}

void Liveness::NoteTraffic(uint64_t received, RoundTrip round_trip, Instant now) {
  grace_ = std::clamp(
      std::max(kRoundTripsOfGrace * round_trip.least, kQueuedRoundTripsOfGrace * round_trip.lately),
      kSilenceTimeout - kShortestPromise, kLongestGrace);
  const bool has_grown = is_counting_ && received >= received_ + kBytesThatShowLife;
  if (!is_counting_) counting_since_ = now;
  if (has_grown && now - counting_since_ < kLongestMessage) hear_by_ = now + kShortestPromise;
  if (has_grown || !is_counting_ || received < received_) received_ = received;
  is_counting_ = true;
}

}  // namespace gapless::replication
