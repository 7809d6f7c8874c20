#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "child-svc/host/machine.h"
#include "child-svc/input/row_builder.h"

// The host metrics that the kernel gives by a call, and not in a file.
namespace gapless::child {

// Dashboards choose a machine by its `nodename`. Where that cannot be read, `child` stands in.
absl::Status AddUname(const Machine& machine, std::string_view child, RowBuilder& row);

// The time and, unless a sandbox forbids asking, how well the clock is synchronised.
absl::Status AddClock(RowBuilder& row);

}  // namespace gapless::child
