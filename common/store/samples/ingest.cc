#include <algorithm>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {
namespace {

// Judges by names, so that a deleted sample does not bring the labels of its series back.
class BatchDeletions {
 public:
  BatchDeletions(const ChildStore& child, const WriteBatch& batch)
      : child_(child), batch_(batch), deletions_(child.state().decisions.deletions) {}

  bool Take(uint32_t series, Time time) {
    for (size_t i = 0; i < deletions_.size(); ++i) {
      if (!deletions_[i].range().Contains(time)) continue;
      const auto [it, is_new] = is_chosen_.try_emplace({series, i});
      const auto& [chart, dimension] = batch_.series[series];
      if (is_new) it->second = deletions_[i].Chooses(child_.name(), chart, dimension);
      if (it->second) return true;
    }
    return false;
  }

 private:
  const ChildStore& child_;
  const WriteBatch& batch_;
  const std::vector<Deletion>& deletions_;
  absl::flat_hash_map<std::pair<uint32_t, size_t>, bool> is_chosen_;
};

}  // namespace

// Finds or creates the series of one batch, each at most once.
class ChildStore::SeriesResolver {
 public:
  SeriesResolver(ChildStore& child, const WriteBatch& batch, const IngestPolicy& policy)
      : child_(child), names_(batch.series), policy_(policy), found_(names_.size()) {}

  // Its part is null when the series would be one too many.
  absl::StatusOr<Series> Resolve(size_t index) {
    if (found_[index].part == nullptr) {
      GAPLESS_ASSIGN_OR_RETURN(found_[index], Admit(names_[index]));
    }
    return found_[index];
  }

  // A part without a head will not be sealed, and so must be saved for the budget's sake.
  void SaveCounts() {
    for (Part* part : newly_counted_) {
      if (part->head_samples() == 0) child_.dirty_.MarkPart(*part);
    }
  }

 private:
  absl::StatusOr<Series> Admit(const SeriesName& name) {
    const Catalog& catalog = child_.catalog_;
    // A scrape lists a chart's series together, and in the same order each time.
    if (chart_ == nullptr || chart_->labels != name.chart) {
      GAPLESS_ASSIGN_OR_RETURN(chart_, catalog.FindChart(name.chart));
      hint_ = 0;
    }
    std::optional<Series> series;
    if (chart_ != nullptr) {
      GAPLESS_ASSIGN_OR_RETURN(series, catalog.FindSeries(*chart_, name.dimension, hint_));
    }

    SeriesBudget& budget = child_.budget_;
    const bool is_full =
        policy_.max_active_series != 0 && budget.active() >= policy_.max_active_series;
    if (is_full && !(series && budget.IsActive(*series))) return Series();
    if (!series) {
      const bool is_priority = std::ranges::any_of(policy_.priority, [&](const Selector& selector) {
        return selector.Matches(child_.name(), name.chart, name.dimension);
      });
      GAPLESS_ASSIGN_OR_RETURN(series, child_.AddSeries(name, chart_, is_priority));
      chart_ = &series->part->chart();
    }
    if (budget.Count(*series)) newly_counted_.push_back(series->part);
    hint_ = series->dimension + 1;
    return *series;
  }

  ChildStore& child_;
  const std::vector<SeriesName>& names_;
  const IngestPolicy& policy_;
  std::vector<Series> found_;
  std::vector<Part*> newly_counted_;
  const Chart* chart_ = nullptr;
  size_t hint_ = 0;
};

absl::StatusOr<WriteResult> ChildStore::Ingest(const WriteBatch& batch,
                                               const IngestPolicy& policy) {
  budget_.Advance(policy.now, store_state_.runs.back().id);
  SeriesResolver resolver(*this, batch, policy);
  const TimeRange accepted = policy.accepted.Intersect(kAllTime);
  const auto floor_of = [&](Millis kept) { return ExpiredUntil(policy.retention_time, kept); };
  const Time highest_floor = floor_of(policy.retention.shortest());
  std::vector<std::optional<Time>> floors;
  const auto has_expired = [&](uint32_t index, Time time) {
    if (time > highest_floor) return false;
    floors.resize(batch.series.size());
    std::optional<Time>& floor = floors[index];
    const auto& [chart, dimension] = batch.series[index];
    if (!floor) floor = floor_of(policy.retention.Of(name(), chart, dimension));
    return time <= *floor;
  };
  BatchDeletions deletions(*this, batch);
  WriteResult result;
  const auto refuse = [&](size_t sample, RefusalCause cause) {
    result.Refuse(sample, cause);
    const ValueKind kind = KindOf(batch.series[batch.samples[sample].series].dimension);
    result.refused_histograms += kind == ValueKind::kHistogram ? 1 : 0;
    result.refused_exemplars += kind == ValueKind::kExemplar ? 1 : 0;
  };
  std::vector<Sample> samples;
  std::vector<Part*> parts;
  std::vector<uint32_t> indexes;
  samples.reserve(batch.samples.size());
  parts.reserve(batch.samples.size());
  indexes.reserve(batch.samples.size());
  for (uint32_t i = 0; i < batch.samples.size(); ++i) {
    const auto& [series_index, point] = batch.samples[i];
    if (!accepted.Contains(point.time) || has_expired(series_index, point.time)) {
      refuse(i, point.time > accepted.before ? RefusalCause::kTooNew : RefusalCause::kTooOld);
      continue;
    }
    if (deletions.Take(series_index, point.time)) {
      refuse(i, RefusalCause::kDeleted);
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const Series series, resolver.Resolve(series_index));
    if (series.part == nullptr) {
      refuse(i, RefusalCause::kSeriesLimit);
      continue;
    }
    samples.push_back({series.ref(), point});
    parts.push_back(series.part);
    indexes.push_back(i);
  }
  for (const auto& [labels, metadata] : batch.descriptions) {
    GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, catalog_.FindChart(labels));
    if (chart != nullptr) GAPLESS_RETURN_IF_ERROR(Describe(*chart, metadata));
  }

  GAPLESS_ASSIGN_OR_RETURN(const AppendResult appended,
                           Append(samples, {.live_after = policy.live_after,
                                            .now = policy.now,
                                            .parts = parts,
                                            .payloads = batch.payloads}));
  resolver.SaveCounts();
  result.stored = appended.stored;
  result.duplicates = appended.duplicates;
  for (const size_t i : appended.conflicts) refuse(indexes[i], RefusalCause::kConflict);
  return result;
}

}  // namespace gapless::store
