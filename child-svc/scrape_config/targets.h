#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "child-svc/scrape_config/config.h"
#include "common/base/time.h"

namespace gapless::child {

// Two targets of a job are the same if they are equal but for `discovered_labels`.
struct ResolvedTarget {
  std::string url;  // Its query may be secret.
  LabelMap labels;  // For its series. None starts with "__".
  // Before relabelling. __meta_url and those that start with "__param_" may be secret.
  LabelMap discovered_labels;
  Millis interval{0};
  Millis timeout{0};
  HistogramSettings histograms;

  friend bool operator==(const ResolvedTarget&, const ResolvedTarget&) = default;
};

struct ResolvedGroup {
  std::vector<ResolvedTarget> targets;  // Repeats are kept.
  std::vector<LabelMap> dropped;        // The discovered labels of those that a rule dropped.
  std::vector<absl::Status> errors;     // One for each target that cannot be scraped.
};

// Applies the job's defaults and relabel_configs to each target of the group.
ResolvedGroup ResolveTargets(const ScrapeJob& job, const TargetGroup& group);

// Names the target by its address. That may be a whole URL, whose credentials and query are left
// out.
absl::Status AboutTarget(const LabelMap& discovered, const absl::Status& fault);

}  // namespace gapless::child
