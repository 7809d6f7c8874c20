#pragma once

#include "common/server/service.h"
#include "parent-svc/options.h"

namespace gapless {

// Starts `service` as a parent. `options` must outlive it.
absl::Status StartParent(Service& service, const ParentOptions& options);

}  // namespace gapless
