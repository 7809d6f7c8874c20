#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/netdata/options.h"
#include "child-svc/scrape/target.h"
#include "common/runtime/options.h"

namespace gapless::child {

struct ChildOptions {
  runtime::ServiceOptions service{.kind = runtime::ServiceKind::kChild};
  bool host_metrics = true;
  std::optional<bool> health_metrics;  // If absent, as `host_metrics`.
  Millis interval{0};
  Millis sync_interval{0};
  std::vector<Selector> priority;
  std::string proc_directory;
  std::vector<ScrapeTarget> targets;
  std::string scrape_config;
  netdata::Options netdata;
  SeriesFilter filter;
  std::vector<std::pair<std::string, std::string>> labels;
  bool ephemeral = false;
  Millis drain_timeout{0};
  std::vector<HostPort> parents;
};

void AddChildFlags(flags::FlagSet& flags, ChildOptions& options);

}  // namespace gapless::child
