#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "common/base/time.h"

namespace gapless {

// Decides which log lines are written, so that a fault that repeats cannot flood the log.
// Not thread-safe.
class FloodGate {
 public:
  static constexpr Millis kRepeatInterval = std::chrono::minutes(1);
  static constexpr size_t kMaxRemembered = 4096;
  // Distinct lines pass in a burst, large enough for a fleet that reconnects, and then steadily.
  static constexpr int kBurstLines = 2000;
  static constexpr Millis kSteadyInterval{50};

  // Counts the lines that were held back before the one that passes.
  struct Pass {
    uint64_t suppressed = 0;  // Repeats of this line.
    uint64_t dropped = 0;     // Lines of any kind, past the rate.
  };

  std::optional<Pass> Admit(std::string_view line, Instant now);

 private:
  struct Seen {
    Instant written;
    uint64_t suppressed = 0;
  };

  absl::flat_hash_map<size_t, Seen> seen_;  // By the hash of the line.
  Instant paid_until_;                      // When the lines so far are due at the steady rate.
  uint64_t dropped_ = 0;
};

}  // namespace gapless
