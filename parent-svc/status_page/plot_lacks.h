#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/promql/source.h"
#include "common/query_api/shortfall.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/plot.h"

// What a plot's answer lacks, and where that is shaded.
namespace gapless::status_page {

// Keeps the windows that a query has read through it.
class ReadLog final : public promql::Source {
 public:
  explicit ReadLog(promql::Source& source) : source_(source) {}

  absl::StatusOr<std::vector<promql::Batch>> Select(const Selector& selector,
                                                    const promql::Windows& windows,
                                                    size_t max_series) override {
    windows_.push_back(windows);
    return source_.Select(selector, windows, max_series);
  }

  const std::vector<promql::Windows>& windows() const { return windows_; }

 private:
  promql::Source& source_;
  std::vector<promql::Windows> windows_;
};

// For a plot of stored samples, in which a span is shaded where it lies.
void PutLacksOfSamples(std::span<const query_api::Shortfall> shortfalls, TimeRange range,
                       page::v1::Plot& plot);

// For an expression, in which the steps that read from a span are shaded. With `offset 1d` they lie
// a day later, and with [1h] they go on for an hour longer.
void PutLacksOfSteps(std::span<const query_api::Shortfall> shortfalls, const PlotQuery& query,
                     std::span<const promql::Windows> reads, page::v1::Plot& plot);

}  // namespace gapless::status_page
