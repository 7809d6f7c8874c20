#include "common/promql/merger.h"

#include "common/base/status.h"

namespace gapless::promql {

absl::Status Merger::Add(Series series) {
  if (series.empty()) return absl::OkStatus();
  Series& merged = merged_.Find(series.labels);
  if (merged.steps().empty()) {
    merged = std::move(series);
    return merged_.budget().Check();
  }
  for (const size_t step : series.steps()) {
    if (series.Has(step) && merged.Has(step)) {
      return absl::FailedPreconditionError("vector cannot contain metrics with the same labelset");
    }
    merged.Put(step, series.At(step));
  }
  return merged_.budget().Check();
}

absl::Status Merger::Drain(Sink sink) {
  return merged_.Drain(
      [&](const Labels& /*labels*/, Series series) { return sink(std::move(series)); });
}

}  // namespace gapless::promql
