#pragma once

#include <memory>

#include "child-svc/discovery/provider.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// For http_sd_configs.
std::unique_ptr<Provider> MakeHttpProvider(HttpDiscovery config);

}  // namespace gapless::child
