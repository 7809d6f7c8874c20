#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/labels.h"
#include "common/store/store.h"

namespace gapless::coverage {

// Finds when a scrape target was down, from its `up` series. The charts of a target share their
// silences, so it remembers what it has read.
class Outages {
 public:
  explicit Outages(store::Store& store) : store_(store) {}

  // Those of the chart's job and instance, in order and apart. It has at least the first
  // kMaxSpansPerChart that overlap `range`. The result lasts until the next call.
  absl::StatusOr<std::span<const TimeRange>> Of(const std::string& child, const Labels& chart,
                                                TimeRange range);

 private:
  struct Known {
    TimeRange range;
    std::vector<TimeRange> outages;
  };

  store::Store& store_;
  std::map<std::pair<std::string, Labels>, Known> known_;  // By child and `up` chart.
  size_t bytes_ = 0;
};

}  // namespace gapless::coverage
