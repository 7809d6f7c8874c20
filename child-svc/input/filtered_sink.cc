#include "child-svc/input/filtered_sink.h"

#include <algorithm>
#include <utility>

#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::child {

bool SeriesFilter::Selects(std::string_view child, const SeriesName& name) const {
  const auto matches = [&](const Selector& selector) {
    return selector.MatchesChart(name.chart) && selector.MatchesDimension(name.dimension) &&
           selector.MatchesChild(child);
  };
  return (keep.empty() || std::ranges::any_of(keep, matches)) &&
         std::ranges::none_of(drop, matches);
}

bool SeriesFilter::Passes(std::string_view child, SeriesName name) const {
  labels.AddTo(name);
  return Selects(child, name);
}

CurrentFilter::CurrentFilter(const SeriesFilter& first) {
  const MutexLock lock(shared_->mutex);
  shared_->version.filter = {std::shared_ptr<void>(), &first};
}

void CurrentFilter::Replace(SeriesFilter filter) {
  const MutexLock lock(shared_->mutex);
  shared_->version.filter = std::make_shared<const SeriesFilter>(std::move(filter));
  ++shared_->version.number;
}

CurrentFilter::Version CurrentFilter::Get() const {
  const MutexLock lock(shared_->mutex);
  return shared_->version;
}

const WriteBatch& BatchFilter::Apply(const WriteBatch& batch) {
  if (intake_.observe) intake_.observe(batch);
  const CurrentFilter::Version former = std::exchange(current_, intake_.filter.Get());
  const SeriesFilter& filter = *current_.filter;
  const bool has_changed = former.filter != nullptr && former.number != current_.number &&
                           !(former.filter->empty() && filter.empty());
  if (has_changed || (filter.empty() && !passed_.series.empty())) passed_ = {};
  indexes_.clear();
  dropped_ = 0;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a copy would cost each write.
  if (filter.empty() && !has_changed) return batch;

  JudgeSeries(batch);
  passed_.descriptions = batch.descriptions;
  for (auto& [chart, metadata] : passed_.descriptions) filter.labels.AddToChart(chart);
  passed_.samples.clear();
  passed_.payloads = batch.payloads;
  for (uint32_t i = 0; i < batch.samples.size(); ++i) {
    if (!passes_[batch.samples[i].series]) continue;
    passed_.samples.push_back(batch.samples[i]);
    if (writer_ == Writer::kSender) indexes_.push_back(i);
  }
  dropped_ = batch.samples.size() - passed_.samples.size();
  if (has_changed && writer_ == Writer::kCollector) EndFormerSeries(batch, *former.filter);
  return passed_;
}

void BatchFilter::JudgeSeries(const WriteBatch& batch) {
  // Under another filter the same series have other names, so the filter is part of the version.
  constexpr uint64_t kOddAndLarge = 0x9e3779b97f4a7c15;
  const uint64_t version =
      batch.series_version == 0 ? 0 : batch.series_version + (current_.number + 1) * kOddAndLarge;
  if (passed_.IsKnownToHave(version)) return;
  passed_.series_version = version;
  passed_.series.resize(std::min(passed_.series.size(), passes_.size()));  // Less former names.
  passed_.series.resize(batch.series.size());
  passes_.resize(batch.series.size());
  const SeriesFilter& filter = *current_.filter;
  SeriesName name;
  for (size_t i = 0; i < batch.series.size(); ++i) {
    name = batch.series[i];
    const bool is_labelled = filter.labels.AddTo(name);
    if (passed_.series[i] == name) continue;
    passes_[i] = filter.Selects(intake_.child, name);
    if (passes_[i] && !is_labelled) {
      LogWarn("a series has no room for --external-label, and is stored without it",
              {{"metric", name.chart.Get(kNameLabel)}});
    }
    std::swap(passed_.series[i], name);
  }
}

void BatchFilter::EndFormerSeries(const WriteBatch& batch, const SeriesFilter& former) {
  std::vector<bool> is_seen(batch.series.size());
  std::vector<bool> is_renamed(batch.series.size());
  std::vector<WriteBatch::Entry> markers;
  for (const auto& [series, point] : batch.samples) {
    if (is_seen[series]) continue;
    is_seen[series] = true;
    SeriesName name = batch.series[series];
    former.labels.AddTo(name);
    const bool was_stored = former.Selects(intake_.child, name);
    if (was_stored && passes_[series] && name == passed_.series[series]) continue;
    is_renamed[series] = true;
    if (!was_stored || KindOf(name.dimension) == ValueKind::kExemplar) continue;
    markers.push_back(
        {static_cast<uint32_t>(passed_.series.size()), {point.time, kStaleMarkerBits}});
    passed_.series.push_back(std::move(name));
  }
  // A series that ends in this very row never had its new name.
  std::erase_if(passed_.samples, [&](const WriteBatch::Entry& sample) {
    return is_renamed[sample.series] && sample.point.bits == kStaleMarkerBits;
  });
  passed_.samples.insert(passed_.samples.end(), markers.begin(), markers.end());
  passed_.series_version = 0;
}

absl::StatusOr<WriteResult> FilteredSink::Write(const WriteBatch& batch, std::string_view origin) {
  const MutexLock lock(mutex_);
  const WriteBatch& passed = filter_.Apply(batch);
  GAPLESS_ASSIGN_OR_RETURN(WriteResult result, sink_.Write(passed, origin));
  for (WriteResult::Refusal& refusal : result.first_refusals) {
    refusal.sample = filter_.OriginalIndex(refusal.sample);
  }
  omissions_.Add(origin, Omission::kFiltered, filter_.dropped());
  return result;
}

}  // namespace gapless::child
