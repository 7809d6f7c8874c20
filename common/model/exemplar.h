#pragma once

#include <cstddef>
#include <cstdint>

#include "common/model/labels.h"

namespace gapless {

// The most bytes of an exemplar's packed labels. OpenMetrics allows 128 characters.
inline constexpr size_t kMaxExemplarLabelBytes = 1024;
// The most exemplars of one series in one millisecond.
inline constexpr size_t kMaxExemplarsAtOnce = 16;

// One observation behind a series, such as a request with the id of its trace.
struct Exemplar {
  Labels labels;
  uint64_t bits = 0;  // Of its value.

  friend bool operator==(const Exemplar&, const Exemplar&) = default;
};

}  // namespace gapless
