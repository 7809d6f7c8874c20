#pragma once

#include "parent-svc/discovery/finding.h"

namespace gapless::discovery {

// Returns every A and AAAA record of `name.host`, each with `name.port`. Blocks for as long as the
// system's resolver takes.
Finding LookUp(const HostPort& name);

}  // namespace gapless::discovery
