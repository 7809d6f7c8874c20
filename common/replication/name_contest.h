#pragma once

#include <cstdint>
#include <optional>

#include "common/base/time.h"
#include "common/replication/environment.h"
#include "common/replication/protocol.h"

namespace gapless::replication {

class Session;

// A new session, the challenger, claims a name that another session holds. Either the holder's peer
// has died unnoticed and the challenger is its successor, or both peers are alive. Probing both
// tells which.
class NameContest {
 public:
  enum class Outcome : uint8_t { kOpen, kBothLive, kHolderIsGone };

  // How often to call Review while the outcome is open.
  static constexpr Millis kReviewInterval = kProbeTimeout / 10;

  // The first call for a holder sends the probes.
  Outcome Review(Session& holder, Session& challenger, Instant now);
  bool has_begun() const { return holder_.has_value(); }

 private:
  std::optional<StreamId> holder_;
  uint64_t holder_probe_ = 0;
  uint64_t challenger_probe_ = 0;
  Instant reviewed_;
  Instant::duration silence_{};
};

}  // namespace gapless::replication
