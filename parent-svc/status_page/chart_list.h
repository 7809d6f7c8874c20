#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "common/store/store.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/search.h"

namespace gapless::status_page {

struct ChartQuery {
  std::string child;
  Search search;
  // If set, only the charts that have a gap with this reason within `gap_range`.
  std::optional<GapReason> gap_reason;
  TimeRange gap_range = kAllTime;
  size_t page = 1;
  size_t page_size = 200;
};

// One page of the charts that match: those with losses, those with skipped spans, and then the
// rest, each by name. Past the end it gives the last page.
absl::StatusOr<page::v1::ChartList> FindCharts(store::Store& store, const ChartQuery& query);

}  // namespace gapless::status_page
