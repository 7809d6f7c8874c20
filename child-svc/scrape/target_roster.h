#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/discovery/discovery.h"
#include "child-svc/scrape/target.h"
#include "child-svc/scrape/target_settings.h"
#include "child-svc/scrape_config/config.h"
#include "common/base/mutex.h"

namespace gapless::child {

// Of all jobs together. Further targets are not scraped, and their job's errors say so.
inline constexpr size_t kMaxJobTargets = 10'000;

// What a child is told to scrape.
struct ScrapePlan {
  std::vector<ScrapeTarget> targets;
  ScrapeConfig config;
};

struct JobStatus {
  static constexpr size_t kMaxErrors = 8;

  std::string name;
  std::shared_ptr<JobCounts> counts;
  size_t dropped = 0;  // By relabel_configs.
  std::vector<std::string> errors;
};

// Turns a plan, and what discovery finds for its jobs, into the list of targets.
class TargetRoster {
 public:
  // Called one at a time with all targets, as for Scraper::SetTargets.
  using Listener = std::function<void(std::vector<SharedSettings> targets, bool is_complete)>;

  // `interval` is for the targets of --scrape that have none.
  TargetRoster(Millis interval, Listener listener)
      : interval_(interval), listener_(std::move(listener)) {}

  // One call at a time. It does not wait for discovery.
  void SetPlan(ScrapePlan plan);

  // From any thread.
  std::vector<JobStatus> jobs() const;

 private:
  struct Job {
    DiscoveredJob found;
    std::shared_ptr<const LabelMap> external_labels;
    // The job without what only chooses its targets, so that a change there leaves this one as it
    // is.
    std::shared_ptr<const ScrapeJob> scraping;
    std::vector<SharedSettings> targets;
    JobStatus status;  // Without the errors of discovery.
    std::vector<std::string> logged_errors;
  };

  void Update(const std::vector<DiscoveredJob>& found);
  static void Resolve(Job& job);

  const Millis interval_;
  const Listener listener_;

  mutable Mutex mutex_;
  std::vector<SharedSettings> flag_targets_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const LabelMap> external_labels_ ABSL_GUARDED_BY(mutex_);
  std::vector<JobStatus> statuses_ ABSL_GUARDED_BY(mutex_);

  std::vector<Job> jobs_;  // Update's own.
  // Absent until there is a job. Last, since its thread uses the other members.
  std::unique_ptr<Discovery> discovery_;
};

}  // namespace gapless::child
