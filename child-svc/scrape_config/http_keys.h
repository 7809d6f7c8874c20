#pragma once

#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/yaml_reader.h"

namespace gapless::child {

// Reads the keys for credentials, TLS, headers and proxies, which stand among a section's others.
HttpSettings ReadHttpKeys(YamlKeys& keys);

}  // namespace gapless::child
