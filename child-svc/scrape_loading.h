#pragma once

#include <string>
#include <vector>

#include "child-svc/scrape/target_roster.h"
#include "common/server/loading.h"

namespace gapless::child {

// Reads the file of --scrape-config, unless `config_file` is empty, and notes its faults in
// `loading`. Under --check, it also reads the secrets and certificates that the jobs name.
ScrapePlan LoadScrapePlan(const std::vector<ScrapeTarget>& targets, const std::string& config_file,
                          server::Loading& loading);

}  // namespace gapless::child
