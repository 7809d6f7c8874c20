#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"

namespace gapless::query {

// Reads a time as Prometheus's HTTP API does: RFC 3339, or Unix seconds rounded to the millisecond.
// A time outside kAllTime becomes the nearest one that is still outside it.
absl::StatusOr<Time> ParseApiTime(std::string_view text);

// Likewise, but it keeps times as long before 1970 as kAllTime lasts after it.
absl::StatusOr<Time> ParseSignedApiTime(std::string_view text);

// The range from `start` to `end`, both included. An empty text leaves its side open.
absl::StatusOr<TimeRange> ParseApiRange(std::string_view start, std::string_view end);

}  // namespace gapless::query
