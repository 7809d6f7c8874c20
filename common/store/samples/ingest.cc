#include <optional>
#include <vector>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {

// Finds or creates the series of one batch, each at most once.
class ChildStore::SeriesResolver {
 public:
  SeriesResolver(ChildStore& child, const WriteBatch& batch, size_t max_active)
      : child_(child), names_(batch.series), max_active_(max_active), found_(names_.size()) {}

  // Without a part when the series would be one too many.
  struct Found {
    Part* part = nullptr;
    SeriesRef series;
  };

  Found Resolve(size_t index) {
    if (found_[index].part == nullptr) found_[index] = Admit(names_[index]);
    return found_[index];
  }

 private:
  Found Admit(const SeriesName& name) {
    const Catalog& catalog = child_.catalog_;
    // A scrape lists a chart's series together, and in the same order each time.
    if (chart_ == nullptr || chart_->labels != name.chart) {
      chart_ = catalog.FindChart(name.chart);
      hint_ = 0;
    }
    std::optional<SeriesRef> series;
    if (chart_ != nullptr) series = Catalog::FindSeries(*chart_, name.dimension, hint_);

    SeriesBudget& budget = child_.budget_;
    const bool is_full = max_active_ != 0 && budget.active() >= max_active_;
    if (is_full && !series) return {};
    if (!series) series = child_.AddSeries(name.chart, name.dimension);
    const bool is_in_first_part = chart_ != nullptr && chart_->parts.front()->id() == series->part;
    Part* const part = is_in_first_part ? chart_->parts.front() : catalog.Find(series->part);
    if (is_full && !budget.IsActive(part->dimensions()[series->dimension])) return {};
    budget.Count(*part, series->dimension);
    hint_ = series->dimension + 1;
    return {part, *series};
  }

  ChildStore& child_;
  const std::vector<SeriesName>& names_;
  const size_t max_active_;
  std::vector<Found> found_;
  const Chart* chart_ = nullptr;
  size_t hint_ = 0;
};

absl::StatusOr<WriteResult> ChildStore::Ingest(const WriteBatch& batch,
                                               const IngestPolicy& policy) {
  budget_.Advance(policy.now);
  SeriesResolver resolver(*this, batch, policy.max_active_series);
  const TimeRange accepted = policy.accepted.Intersect(kAllTime);
  WriteResult result;
  std::vector<Sample> samples;
  std::vector<Part*> parts;
  std::vector<uint32_t> indexes;
  samples.reserve(batch.samples.size());
  parts.reserve(batch.samples.size());
  indexes.reserve(batch.samples.size());
  for (uint32_t i = 0; i < batch.samples.size(); ++i) {
    const auto& [series_index, point] = batch.samples[i];
    if (!accepted.Contains(point.time)) {
      result.Refuse(i,
                    point.time <= accepted.after ? RefusalCause::kTooOld : RefusalCause::kTooNew);
    } else if (const auto [part, series] = resolver.Resolve(series_index); part != nullptr) {
      samples.push_back({series, point});
      parts.push_back(part);
      indexes.push_back(i);
    } else {
      result.Refuse(i, RefusalCause::kSeriesLimit);
    }
  }
  for (const auto& [labels, metadata] : batch.descriptions) {
    if (const Chart* chart = catalog_.FindChart(labels)) Describe(*chart, metadata);
  }

  GAPLESS_ASSIGN_OR_RETURN(
      const AppendResult appended,
      Append(samples, {.live_after = policy.live_after, .now = policy.now, .parts = parts}));
  result.stored = appended.stored;
  result.duplicates = appended.duplicates;
  for (const size_t i : appended.conflicts) result.Refuse(indexes[i], RefusalCause::kConflict);
  return result;
}

}  // namespace gapless::store
