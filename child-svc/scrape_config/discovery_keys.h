#pragma once

#include <vector>

#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/yaml_reader.h"

namespace gapless::child {

// Reads static_configs and each *_sd_configs of `job`, whose keys are `keys`.
std::vector<DiscoveryConfig> ReadDiscoveryKeys(const YamlValue& job, YamlKeys& keys);

}  // namespace gapless::child
