#pragma once

#include <memory>

#include "child-svc/discovery/provider.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// For kubernetes_sd_configs. It watches the API server from now on, until it is destroyed.
std::unique_ptr<Provider> MakeKubernetesProvider(KubernetesDiscovery config);

}  // namespace gapless::child
