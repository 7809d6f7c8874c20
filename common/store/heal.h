#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "common/store/source.h"

// Nobody knows exactly which samples a lost span had. It counts as filled around each new row that
// has every dimension of the chart, as far as the chart's usual interval leaves room for no other.
namespace gapless {

// Prometheus's own limit on how far apart the samples of an unbroken series lie.
inline constexpr Millis kLongestInterval = std::chrono::minutes(5);
// A write of fewer rows says too little about the chart's interval.
inline constexpr size_t kRowsThatShowAnInterval = 8;

bool HasLoss(const Source& source, const Chart& chart, TimeRange range);

// `written` has the times of the new samples that one write brought to a range with a loss.
absl::Status Heal(Source& source, Chart& chart, std::vector<Time> written);

}  // namespace gapless
