#pragma once

#include "common/server/service.h"

namespace gapless::child {

// GET /api/v1/bundle and POST /api/v1/receipt.
void AddBundleRoutes(server::Service& service);

}  // namespace gapless::child
