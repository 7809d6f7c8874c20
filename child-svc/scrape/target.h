#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "common/flags/flags.h"
#include "common/http/client/endpoint.h"

namespace gapless::child {

// Of --scrape. Each has series of its own in /metrics.
inline constexpr size_t kMaxScrapeTargets = 128;

// A target of --scrape, or of a [[scrape]] table.
struct ScrapeTarget {
  std::string job;
  std::string instance;  // The URL's host and port, unless it is set.
  http::HttpEndpoint endpoint;
  std::optional<Millis> interval;
  Millis timeout = std::chrono::seconds(10);
  bool honor_labels = false;
  bool honor_timestamps = true;
  // Zero is no limit.
  uint64_t max_body_bytes = 64 * kMiB;
  size_t max_samples = 500'000;
};

flags::FlagType<Millis> IntervalFlag();

// Adds --scrape and the [[scrape]] tables.
void AddScrapeFlag(flags::FlagSet& flags, std::vector<ScrapeTarget>* targets);

}  // namespace gapless::child
