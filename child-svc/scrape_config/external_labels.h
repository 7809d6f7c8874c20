#pragma once

#include "child-svc/scrape_config/config.h"
#include "child-svc/scrape_config/yaml_reader.h"

namespace gapless::child {

// In the values, $NAME and ${NAME} are variables of the environment, and $$ is a dollar.
LabelMap ReadExternalLabels(const YamlValue& section, NameScheme names);

}  // namespace gapless::child
