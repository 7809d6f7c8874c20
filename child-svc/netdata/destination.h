#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"

namespace gapless::child::netdata {

// The `origin` of what agents send.
inline constexpr std::string_view kOrigin = "netdata";

// Where the agents' values go. Safe from any thread.
struct Destination {
  const Intake& intake;
  // As FindNewestPoint, for a name that lacks the external labels.
  std::function<absl::StatusOr<std::optional<Point>>(const SeriesName&, Time after)> find_newest;
  // The longest that any series is kept, or 0 for ever. Nothing older is asked for.
  Millis retention{0};
};

}  // namespace gapless::child::netdata
