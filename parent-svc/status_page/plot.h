#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "common/store/store.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/search.h"

namespace gapless::status_page {

// As many as there are colours that can be told apart.
inline constexpr size_t kMaxPlotLines = 10;

struct PlotQuery {
  std::string child;
  Labels chart;
  Search series;
  bool is_rate = false;
  TimeRange range;
  size_t columns = 1;
  // Plot.resume of the answer before.
  std::optional<Time> resume;
  // The answer ends with the first read past this many stored samples.
  size_t max_samples = size_t{16} << 20;
};

// It holds the store's lock only to copy encoded data.
absl::StatusOr<page::v1::Plot> PlotChart(store::Store& store, const PlotQuery& query);

}  // namespace gapless::status_page
