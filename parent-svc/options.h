#pragma once

#include <vector>

#include "common/runtime/options.h"
#include "parent-svc/discovery/discovery.h"
#include "parent-svc/forward/receiver_options.h"

namespace gapless::parent {

struct ParentOptions {
  runtime::ServiceOptions service{.kind = runtime::ServiceKind::kParent};
  discovery::DiscoveryOptions discovery;
  discovery::DiscoveryOptions siblings;
  std::vector<forward::ReceiverOptions> forwards;
};

void AddParentFlags(flags::FlagSet& flags, ParentOptions& options);

}  // namespace gapless::parent
