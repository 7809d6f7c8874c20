#include "child-svc/input/filtered_sink.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::child {

bool SeriesFilter::Passes(std::string_view child, const SeriesName& name) const {
  const auto matches = [&](const Selector& selector) {
    return selector.MatchesChart(name.chart) && selector.MatchesDimension(name.dimension) &&
           selector.MatchesChild(child);
  };
  return (keep.empty() || std::ranges::any_of(keep, matches)) &&
         std::ranges::none_of(drop, matches);
}

const WriteBatch& BatchFilter::Apply(const WriteBatch& batch) {
  if (intake_.observe) intake_.observe(batch);
  const SeriesFilter& filter = intake_.filter;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a copy would cost each write.
  if (filter.keep.empty() && filter.drop.empty()) return batch;

  passed_.series.resize(batch.series.size());
  passes_.resize(batch.series.size());
  for (size_t i = 0; i < batch.series.size(); ++i) {
    if (passed_.series[i] == batch.series[i]) continue;
    passed_.series[i] = batch.series[i];
    passes_[i] = filter.Passes(intake_.child, batch.series[i]);
  }
  passed_.series_version = batch.series_version;
  passed_.descriptions = batch.descriptions;
  passed_.samples.clear();
  passed_.payloads = batch.payloads;
  indexes_.clear();
  for (size_t i = 0; i < batch.samples.size(); ++i) {
    if (!passes_[batch.samples[i].series]) continue;
    passed_.samples.push_back(batch.samples[i]);
    indexes_.push_back(i);
  }
  return passed_;
}

absl::StatusOr<WriteResult> FilteredSink::Write(const WriteBatch& batch, std::string_view origin) {
  const MutexLock lock(mutex_);
  const WriteBatch& passed = filter_.Apply(batch);
  GAPLESS_ASSIGN_OR_RETURN(WriteResult result, sink_.Write(passed, origin));
  for (WriteResult::Refusal& refusal : result.first_refusals) {
    refusal.sample = filter_.OriginalIndex(refusal.sample);
  }
  omissions_.Add(origin, Omission::kFiltered, batch.samples.size() - passed.samples.size());
  return result;
}

}  // namespace gapless::child
