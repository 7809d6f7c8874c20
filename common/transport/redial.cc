#include "common/transport/redial.h"

#include <algorithm>

namespace gapless::transport {
namespace {

// A connection that lasted this long was sound, so its end starts the pauses afresh.
constexpr Millis kStableConnection = std::chrono::seconds(2);
// A refusal can take this long on a thin link.
constexpr Millis kLongestRefusal = std::chrono::minutes(1);
// Two streams that replace each other must not take turns all the time.
constexpr Millis kPauseAfterReplacement = std::chrono::minutes(1);
// The wait for a peer that is down adds this share to its outage at most.
constexpr int kOutagePerPause = 16;
constexpr Millis kLongestPauseWhileDown = std::chrono::minutes(1);

}  // namespace

Millis Redial::PauseAfter(const replication::Disconnect& why, Reach reach, Instant dialled,
                          Instant now, double jitter) {
  using enum replication::DisconnectReason;
  if (reach == Reach::kPeer && now - dialled >= kStableConnection) soon_.Reset();
  is_refused_ = why.reason == kRefused || why.reason == kProtocol;
  if (reach == Reach::kPeer && (!is_refused_ || now - dialled >= kLongestRefusal)) {
    after_refusal_.Reset();
    on_open_connection_.Reset();
  }
  down_since_ = reach == Reach::kHost ? down_since_.value_or(now) : std::optional<Instant>();

  const Millis soon = soon_.Next(jitter);
  if (reach == Reach::kOpenConnection) return on_open_connection_.Next(jitter / 4);
  if (is_refused_) return soon + after_refusal_.Next(jitter / 4);
  if (why.reason == kReplaced) return soon + kPauseAfterReplacement;
  if (why.reason == kSchedule) return soon + why.back_in;
  const Millis outage = std::chrono::floor<Millis>(now - down_since_.value_or(now));
  return std::max(soon, std::min(outage / kOutagePerPause, kLongestPauseWhileDown));
}

}  // namespace gapless::transport
