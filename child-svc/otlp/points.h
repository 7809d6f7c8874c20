#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/exemplar.h"
#include "common/model/histogram.h"

// The values of OTLP's data points, in Prometheus's terms. Each function takes a point's message.
namespace gapless::child::otlp {

// The field numbers that differ between the kinds of point. 0 is none.
struct PointLayout {
  uint32_t attributes = 0;
  uint32_t flags = 0;
  uint32_t exemplars = 0;
};
inline constexpr PointLayout kNumberPoint{7, 8, 5};
inline constexpr PointLayout kHistogramPoint{9, 10, 8};
inline constexpr PointLayout kExponentialPoint{1, 10, 11};
inline constexpr PointLayout kSummaryPoint{7, 8, 0};

// A classic histogram or a summary. Values are the bits of doubles.
struct Distribution {
  struct Step {
    double place = 0;  // A bucket's upper bound, or a quantile.
    uint64_t bits = 0;
  };

  std::vector<Step> steps;  // In strictly rising order. A histogram's last is at +Inf.
  uint64_t count = 0;
  std::optional<uint64_t> sum;
};

struct TimedExemplar {
  Time time;
  Exemplar exemplar;
};

absl::StatusOr<Time> TimeOf(std::string_view point);
// Whether the point only says that its series has ended.
bool HasNoValue(std::string_view point, const PointLayout& layout);

absl::StatusOr<uint64_t> NumberOf(std::string_view point);
// The counts of a point that has no value need not fit its bounds.
absl::StatusOr<Distribution> ClassicHistogramOf(std::string_view point);
absl::StatusOr<Distribution> SummaryOf(std::string_view point);
// The result is valid, and has a schema that Prometheus works with.
absl::StatusOr<Histogram> NativeHistogramOf(std::string_view point);

// Takes an exemplar's message. One without a time gets that of its point.
absl::StatusOr<TimedExemplar> ExemplarOf(std::string_view message, Time point_time);

}  // namespace gapless::child::otlp
