#pragma once

#include <vector>

#include "common/runtime/options.h"
#include "parent-svc/discovery/discovery.h"
#include "parent-svc/forward/receiver_options.h"

namespace gapless {

struct ParentOptions {
  ServiceOptions service{.kind = ServiceKind::kParent};
  DiscoveryOptions discovery;
  std::vector<forward::ReceiverOptions> forwards;
};

void AddParentFlags(FlagSet& flags, ParentOptions& options);

}  // namespace gapless
