#pragma once

#include "absl/status/status.h"
#include "child-svc/host/machine.h"
#include "child-svc/host/space_probes.h"
#include "child-svc/input/row_builder.h"

namespace gapless::child {

// Adds node_filesystem_* for those of the machine's file systems that this process can reach. It
// adds none if it cannot tell which are the machine's.
absl::Status AddFileSystems(const Machine& machine, SpaceProbes& probes, RowBuilder& row);

}  // namespace gapless::child
