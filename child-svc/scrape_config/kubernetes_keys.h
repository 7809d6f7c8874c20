#pragma once

#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/yaml_reader.h"

namespace gapless::child {

// Reads one item of kubernetes_sd_configs.
DiscoveryConfig ReadKubernetesDiscovery(const YamlValue& section);

}  // namespace gapless::child
