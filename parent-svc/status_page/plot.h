#pragma once

#include <cstddef>
#include <string>

#include "common/promql/engine.h"
#include "common/query_api/watched_source.h"
#include "gapless/page/v1/page.pb.h"

namespace gapless::status_page {

// As many as there are colours that can be told apart.
inline constexpr size_t kMaxPlotLines = 10;

struct PlotQuery {
  std::string text;   // PromQL.
  std::string child;  // Every child, when empty.
  // Only for a plain selector.
  bool is_rate = false;
  TimeRange range;
  size_t columns = 1;

  // The steps at which an expression is evaluated. They are multiples of a round length, so that a
  // plot holds still as its range moves.
  promql::Timing timing() const;
};

// `parsed` is the query's text at its timing. A plain selector is not evaluated, since the steps
// would pass over spikes: each of its samples is read.
absl::StatusOr<page::v1::Plot> MakePlot(const PlotQuery& query, const promql::Query& parsed,
                                        store::Store& store, query_api::WatchedSource& source,
                                        const promql::Resources& resources);

}  // namespace gapless::status_page
