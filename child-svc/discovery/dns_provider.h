#pragma once

#include <memory>
#include <string>

#include "child-svc/discovery/provider.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// For dns_sd_configs. Unless `servers` names some, it asks those of /etc/resolv.conf.
std::unique_ptr<Provider> MakeDnsProvider(DnsDiscovery config, std::string servers);

}  // namespace gapless::child
