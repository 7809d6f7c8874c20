#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/model/series_name.h"
#include "common/query_api/job.h"
#include "common/query_api/lookup/match.h"

// Lookups find the names of series, and of their labels. They go by the series that have a sample
// in a range of time.
namespace gapless::store {
class Store;
}

namespace gapless::query_api {

// Where a lookup looks.
struct Lookup {
  store::Store& store;
  Job& job;
  const std::string& only_child;  // Every child, when empty.
  const Match& match;
  TimeRange range = kAllTime;
};

// It lasts for one call.
struct SeriesView {
  // Calls `visit` with each label, in no order.
  template <typename Visit>
  void ForEachLabel(Visit visit) const {
    visit(Label{kChildLabel, child});
    for (const Label label : chart) visit(label);
    for (const Label label : dimension) visit(label);
  }
  std::string_view Get(std::string_view name) const {
    return name == kChildLabel ? child : (NamesChart(name) ? chart : dimension).Get(name);
  }
  Labels ToLabels() const {
    Labels all = dimension.With({kChildLabel, child});
    for (const Label label : chart) all = all.With(label);
    return all;
  }

  std::string_view child;
  const Labels& chart;
  const Labels& dimension;  // Without the label of its kind.
  const Metadata& metadata;
};

// Gathers what a lookup finds. The calls may hold the store's lock. A series that has both floats
// and histograms may come twice.
class SeriesSink {
 public:
  virtual ~SeriesSink() = default;

  // Whether the series would add anything. Only then are its samples looked for.
  virtual bool Wants(const SeriesView& /*series*/) const { return true; }
  virtual void Take(const SeriesView& series) = 0;
  // The lookup ends soon after this.
  virtual bool is_full() const { return false; }
  // The memory that it takes, roughly. The job is charged for it.
  virtual size_t bytes() const = 0;
};

}  // namespace gapless::query_api
