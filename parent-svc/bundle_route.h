#pragma once

#include "common/server/service.h"

namespace gapless::parent {

// POST /api/v1/bundle.
void AddBundleRoute(server::Service& service);

}  // namespace gapless::parent
