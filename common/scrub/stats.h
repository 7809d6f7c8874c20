#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"

namespace gapless::scrub {

inline constexpr size_t kMaxListedFlaws = 100;

// A span that contradicts its seal, and is not mended yet.
struct Flaw {
  std::string child;
  TimeRange span;
};

struct ScrubStats {
  Millis interval{0};  // 0 while the scrub is off.
  // Every child has been scrubbed since, but for those that never were.
  std::optional<Time> last_finished;
  std::optional<Time> next_due;  // It is in the past while a scrub runs, or waits.
  // Since the process began.
  uint64_t samples = 0;
  uint64_t mismatches = 0;
  uint64_t corrected_samples = 0;

  size_t flaw_count = 0;
  std::vector<Flaw> flaws;
};

}  // namespace gapless::scrub
