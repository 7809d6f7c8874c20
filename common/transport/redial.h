#pragma once

#include <cstdint>
#include <optional>

#include "common/base/backoff.h"
#include "common/replication/environment.h"

namespace gapless::transport {

// How far a call came before it ended.
enum class Reach : uint8_t {
  kNothing,         // The link may be down, and then trying costs nothing.
  kHost,            // Something answered, and it was not the peer.
  kOpenConnection,  // The peer refused it, and the next call can use the same connection.
  kPeer,
};

// Decides how long to wait before dialling one address again. The more a try costs, and the less
// likely it is to end otherwise, the longer that is.
class Redial {
 public:
  // `jitter` is between 0 and 1.
  Millis PauseAfter(const replication::Disconnect& why, Reach reach, Instant dialled, Instant now,
                    double jitter);
  // The last call ended for a reason that needs an operator.
  bool is_refused() const { return is_refused_; }

 private:
  Backoff soon_{Millis(100), std::chrono::seconds(2)};
  Backoff after_refusal_{std::chrono::seconds(4), std::chrono::minutes(30), /*growth=*/5};
  // A listener closes a connection after five idle minutes.
  Backoff on_open_connection_{std::chrono::seconds(2), std::chrono::minutes(4)};
  std::optional<Instant> down_since_;
  bool is_refused_ = false;
};

}  // namespace gapless::transport
