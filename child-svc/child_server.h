#pragma once

#include "child-svc/options.h"
#include "common/server/service.h"

namespace gapless {

// Starts `service` with a child's ways in. `options` must outlive it.
absl::Status StartChild(Service& service, const ChildOptions& options);

}  // namespace gapless
