#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/scrape_config/config.h"

namespace gapless::child {

// The targets in the DNS message that answers a query for `name`. They are sorted, since servers
// rotate their records.
absl::StatusOr<TargetGroup> TargetsInAnswer(std::string_view message, const std::string& name,
                                            const DnsDiscovery& config);

}  // namespace gapless::child
