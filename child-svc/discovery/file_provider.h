#pragma once

#include <memory>

#include "child-svc/discovery/provider.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// For file_sd_configs. It looks at the files' sizes and times each second, which unlike inotify
// also works on network file systems and through links, and reads those that have changed.
std::unique_ptr<Provider> MakeFileProvider(FileDiscovery config);

}  // namespace gapless::child
