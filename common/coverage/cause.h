#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/model/gap.h"
#include "common/model/interval_map.h"

namespace gapless::coverage {

// These two have the numbers of gapless.v1.CoverageState and CoverageReason, which describe them.
enum class State : uint8_t {
  kPending = 1,
  kSkipped = 2,
  kLost = 3,
  kNotCollected = 4,
  kSilent = 5,
  kRemoved = 6,
  kUnknown = 7,
};

enum class Reason : uint8_t {
  kNone = 0,
  kGap = 1,
  kTargetDown = 2,
  kChildOff = 3,
  kRetired = 4,
  kExpired = 5,
  kDeleted = 6,
  kNotHeard = 7,
  kTooRecent = 8,
  kTooManySpans = 9,
  kSiblingNotHeard = 10,
};

// Why a span is not whole.
struct Cause {
  static Cause Of(GapReason gap);

  // There were no samples to hold.
  bool is_absence() const { return state == State::kNotCollected || state == State::kSilent; }

  State state{};
  Reason reason = Reason::kNone;
  std::optional<GapReason> gap;  // For Reason::kGap.

  friend auto operator<=>(const Cause&, const Cause&) = default;
};

using Causes = IntervalMap<Cause>;
using Span = Causes::Span;

std::string_view Explain(Cause cause);

}  // namespace gapless::coverage
