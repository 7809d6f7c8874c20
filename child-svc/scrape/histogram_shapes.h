#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/scrape_config/config.h"
#include "common/model/histogram.h"

// The forms that Prometheus 3 gives to the histograms that it scrapes.
namespace gapless::child {

// A number as the value of `le` or `quantile`: 1.0, 0.25, 1e+06, +Inf.
std::string FormatBound(double bound);

// Leaves out the empty buckets, but for runs of up to `max_empty` between others. It fails if the
// spans do not fit the counts.
absl::StatusOr<Buckets> Compacted(const Buckets& buckets, int max_empty = 0);

// Lowers the resolution to the job's bucket factor and bucket limit. OutOfRange if no resolution is
// within that limit.
absl::Status FitHistogram(const ScrapeJob& job, Histogram& histogram);

struct ClassicHistogram {
  struct Bucket {
    double bound = 0;
    double count = 0;  // With those of the lower buckets.
  };

  std::vector<Bucket> buckets;  // In any order.
  std::optional<double> count;
  double sum = 0;

  // A native histogram with custom bounds.
  absl::StatusOr<Histogram> ToNative() const;
};

}  // namespace gapless::child
