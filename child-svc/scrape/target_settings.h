#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "child-svc/scrape/target.h"
#include "child-svc/scrape_config/config.h"
#include "common/base/units.h"
#include "common/http/client/call.h"

namespace gapless::child {

// These apply to a job that sets no limit of its own.
inline constexpr uint64_t kMaxScrapeBodyBytes = 256 * kMiB;
inline constexpr uint64_t kMaxScrapeSamples = 2'000'000;

// Of all the targets that a job has had.
struct JobCounts {
  std::atomic<uint64_t> scrapes = 0;
  std::atomic<uint64_t> failures = 0;
  std::atomic<uint64_t> skipped = 0;
};

// All that decides how one target is scraped. What targets share is compared by its address.
struct TargetSettings {
  std::shared_ptr<const ScrapeJob> job;
  std::shared_ptr<const LabelMap> external_labels = std::make_shared<LabelMap>();
  std::shared_ptr<JobCounts> job_counts = std::make_shared<JobCounts>();
  http::HttpEndpoint endpoint;
  LabelMap labels;
  Millis interval{0};
  Millis timeout{0};
  HistogramSettings histograms;
  // A target of --scrape is due at multiples of its interval, keeps `le` and `quantile` as they are
  // written, and has a shorter report.
  bool is_from_flag = false;
  absl::Status refusal;  // If not OK, each scrape fails with this, and the target is not called.

  static TargetSettings Of(const ScrapeTarget& target, Millis default_interval);

  // With its query, and so not to be shown.
  std::string url() const { return endpoint.Redacted() + endpoint.url.query; }
  std::string_view LabelValue(std::string_view name) const;  // Empty when it is absent.
  uint64_t max_body_bytes() const;
  uint64_t max_samples() const;
  http::HttpCall Call() const;

  friend bool operator==(const TargetSettings&, const TargetSettings&) = default;
};

using SharedSettings = std::shared_ptr<const TargetSettings>;

}  // namespace gapless::child
