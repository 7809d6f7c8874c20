#pragma once

#include <cstdint>

#include "common/replication/environment.h"

namespace gapless {

struct Stream;

// Two streams claim one name. Either the holder's stream is dead and the challenger is its
// successor, or both live and one is a clone. Probing both tells which.
class NameContest {
 public:
  enum class Outcome : uint8_t { kOpen, kBothLive, kHolderIsGone };

  // How often to call Review while the outcome is open.
  static constexpr Millis kReviewInterval = kProbeTimeout / 10;

  // Sends the probes.
  NameContest(Stream& holder, Stream& challenger);

  StreamId holder() const { return holder_; }
  Outcome Review(const Stream& holder, const Stream& challenger);

 private:
  StreamId holder_;
  uint64_t holder_probe_;
  uint64_t challenger_probe_;
  Instant reviewed_;
  Instant::duration silence_{};
};

}  // namespace gapless
