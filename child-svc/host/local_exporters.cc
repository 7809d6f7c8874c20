#include "child-svc/host/local_exporters.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "child-svc/host/host_metrics.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

constexpr std::array<std::string_view, 3> kWitnessNames{
    "node_boot_time_seconds", "node_context_switches_total", "node_memory_MemTotal_bytes"};
// The kernel works the boot time out afresh for each read, and may round it either way.
constexpr double kBootTimeJitter = 1;

std::string_view MetricOf(const SeriesName& name) { return name.chart.Get(kNameLabel); }

// This runs for every series that comes in. For speed it reads the packed labels directly, which
// start with the metric name.
bool IsNodeMetric(const SeriesName& name) {
  return name.chart.packed().starts_with("__name__\xffnode_");
}

// The packed job and instance. They follow the name, its value and the byte that ends each.
std::string_view TargetOf(const SeriesName& name) {
  return name.chart.packed().substr(kNameLabel.size() + MetricOf(name).size() + 2);
}

absl::StatusOr<SeriesName> SeriesOf(const Labels& exporter, std::string_view metric,
                                    std::string_view child) {
  std::vector<Label> labels{{kNameLabel, metric}};
  for (const Label label : exporter) labels.push_back(label);
  return SeriesName::From(labels, child);
}

bool HasAll(const Labels& labels, const Labels& wanted) {
  for (const Label label : wanted) {
    if (labels.Get(label.name) != label.value) return false;
  }
  return true;
}

TimeRange CurrentAt(Time now) { return {now - LocalExporters::kLookback, now + kMaxTimeAhead}; }

}  // namespace

LocalExporters::LocalExporters(std::string_view child, CurrentFilter filter,
                               std::function<Time()> wall_clock)
    : child_(child),
      filter_(std::move(filter)),
      wall_clock_(std::move(wall_clock)),
      own_up_{HostLabels(child).With({kNameLabel, kHostUp}), {}} {}

void LocalExporters::Presence::Note(Point point) {
  Time& newest = point.bits == kStaleMarkerBits ? ended : sampled;
  newest = std::max(newest, point.time);
}

LocalExporters::Witness LocalExporters::WitnessOf(std::string_view metric) {
  return static_cast<Witness>(std::ranges::find(kWitnessNames, metric) - kWitnessNames.begin());
}

void LocalExporters::Observe(const WriteBatch& batch) {
  const bool has_up = std::ranges::count(batch.series, own_up_) > 0;
  if (!has_up && std::ranges::none_of(batch.series, IsNodeMetric)) return;
  const TimeRange current = CurrentAt(wall_clock_());
  const MutexLock lock(mutex_);
  if (readings_.empty()) return;
  const std::optional<double> booted = readings_.back().values[kBootTime];
  for (const auto& [series, point] : batch.samples) {
    if (has_up && current.Contains(point.time) && batch.series[series] == own_up_) {
      targets_up_.Note(point);
    }
    if (booted && std::abs(FromBits(point.bits) - *booted) <= kBootTimeJitter &&
        current.Contains(point.time) && WitnessOf(MetricOf(batch.series[series])) == kBootTime) {
      FindOrAdd(batch.series[series]);
    }
  }
  if (candidates_.empty()) return;
  for (const auto& [series, point] : batch.samples) {
    const SeriesName& name = batch.series[series];
    if (!current.Contains(point.time) || !IsNodeMetric(name)) continue;
    for (auto [it, end] = candidates_.equal_range(TargetOf(name)); it != end; ++it) {
      Note(it->second, name, point);
    }
  }
}

LocalExporters::Exporter* LocalExporters::FindOrAdd(const SeriesName& boot_time) {
  for (auto [it, end] = candidates_.equal_range(TargetOf(boot_time)); it != end; ++it) {
    if (it->second.further_labels == boot_time.dimension) return &it->second;
  }
  std::vector<Label> labels = OutgoingLabels(boot_time.chart, boot_time.dimension, "");
  std::erase_if(labels, [](const Label& label) { return label.name == kNameLabel; });
  absl::StatusOr<Labels> shared = Labels::From(labels);
  if (!shared.ok() || candidates_.size() == kMaxCandidates) return nullptr;
  Exporter exporter{.labels = *std::move(shared), .further_labels = boot_time.dimension};
  return &candidates_.emplace(TargetOf(boot_time), std::move(exporter))->second;
}

void LocalExporters::Note(Exporter& exporter, const SeriesName& name, Point point) const {
  const std::string_view metric = MetricOf(name);
  const bool is_marker = point.bits == kStaleMarkerBits;
  const Witness witness = WitnessOf(metric);
  if (witness != kWitnesses) {
    if (name.dimension != exporter.further_labels) return;
    if (witness == kBootTime) exporter.boot_time.Note(point);
    // A value from before the first reading has nothing to be compared with.
    if (!is_marker && point.time >= readings_.front().time) {
      exporter.evidence.at(witness).arrived = point;
    }
  }
  if (host_metrics_.contains(ToAbsl(metric)) && HasAll(name.dimension, exporter.further_labels) &&
      (is_marker || filter_.Passes(child_, name))) {
    exporter.metrics[ToAbsl(metric)].Note(point);
  }
}

void LocalExporters::BeginReading() {
  const MutexLock lock(mutex_);
  for (auto& [target, exporter] : candidates_) {
    for (Evidence& evidence : exporter.evidence) evidence.due = std::exchange(evidence.arrived, {});
  }
}

void LocalExporters::EndReading(const WriteBatch& row) {
  const MutexLock lock(mutex_);
  Reading reading{.time = wall_clock_()};
  for (const auto& [series, point] : row.samples) {
    if (!IsNodeMetric(row.series[series])) continue;
    const std::string_view metric = MetricOf(row.series[series]);
    if (!host_metrics_.contains(ToAbsl(metric))) host_metrics_.emplace(metric);
    const Witness witness = WitnessOf(metric);
    if (witness != kWitnesses && point.bits != kStaleMarkerBits) {
      reading.values.at(witness) = FromBits(point.bits);
    }
  }
  const TimeRange current = CurrentAt(reading.time);
  // The readings must be in order of time, so they start afresh if the clock has stepped back.
  if (!readings_.empty() && reading.time < readings_.back().time) readings_.clear();
  while (readings_.size() > 1 && readings_[1].time < current.after - kSlack) readings_.pop_front();
  readings_.push_back(reading);

  std::erase_if(candidates_, [&](const auto& entry) {
    return !current.Contains(entry.second.boot_time.sampled);
  });
  for (auto& [target, exporter] : candidates_) Judge(exporter);
}

void LocalExporters::Judge(Exporter& exporter) const {
  auto& all = exporter.evidence;
  for (const Witness witness : {kBootTime, kContextSwitches, kMemoryTotal}) {
    Evidence& evidence = all.at(witness);
    if (!evidence.due || !readings_.back().values.at(witness)) continue;
    evidence.differs = !Agrees(witness, *evidence.due);
    evidence.agreements = evidence.differs ? 0 : std::min(evidence.agreements + 1, 2);
  }
  // After a power cut, identical machines may boot in the same second, and only the count of
  // context switches tells them apart. That count may arrive in a later request than the boot time,
  // but it precedes the next scrape. So until the count agrees, the boot time must agree twice.
  const int needed = all[kContextSwitches].agreements > 0 ? 1 : 2;
  if (std::ranges::any_of(all, &Evidence::differs)) {
    exporter.is_local = false;
  } else if (all[kBootTime].agreements >= needed) {
    exporter.is_local = true;
  }
}

// Whether the value lies within the range of the child's own readings around the point's time: from
// the last one at least kSlack before it, to the first one over kSlack after it.
bool LocalExporters::Agrees(Witness witness, Point point) const {
  auto it = std::ranges::upper_bound(readings_, point.time - kSlack, {}, &Reading::time);
  if (it != readings_.begin()) --it;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -lowest;
  for (; it != readings_.end(); ++it) {
    if (const std::optional<double> value = it->values.at(witness)) {
      lowest = std::min(lowest, *value);
      highest = std::max(highest, *value);
    }
    if (it->time > point.time + kSlack) break;
  }
  const double jitter = witness == kBootTime ? kBootTimeJitter : 0;
  return lowest - jitter <= FromBits(point.bits) && FromBits(point.bits) <= highest + jitter;
}

void LocalExporters::Restore(const Labels& exporter,
                             const std::function<Time(const Labels& chart)>& newest) {
  const MutexLock lock(mutex_);
  const absl::StatusOr<SeriesName> boot_time = SeriesOf(exporter, kWitnessNames[kBootTime], child_);
  Exporter* const restored = boot_time.ok() ? FindOrAdd(*boot_time) : nullptr;
  if (restored == nullptr) return;
  restored->is_local = true;
  for (const std::string& metric : host_metrics_) {
    const absl::StatusOr<SeriesName> name = SeriesOf(exporter, metric, child_);
    if (!name.ok()) continue;
    const Time sampled = restored->metrics[metric].sampled = newest(name->chart);
    // --drop may keep the boot time out of the store, so any metric shows that the exporter is
    // alive.
    restored->boot_time.sampled = std::max(restored->boot_time.sampled, sampled);
  }
}

LocalExporters::Supplied LocalExporters::supplied() const {
  const Time now = wall_clock_();
  const MutexLock lock(mutex_);
  Supplied supplied;
  supplied.has_own_up =
      targets_up_.sampled > targets_up_.ended && CurrentAt(now).Contains(targets_up_.sampled);
  for (const auto& [target, exporter] : candidates_) {
    if (!exporter.is_local || exporter.boot_time.ended > exporter.boot_time.sampled) continue;
    for (const auto& [metric, presence] : exporter.metrics) {
      // The stale marker of one device may arrive before the samples of the other devices, so a
      // metric has ended only once kSlack has passed without a newer sample.
      const bool has_ended = presence.ended > presence.sampled && now - presence.ended > kSlack;
      if (has_ended || !CurrentAt(now).Contains(presence.sampled)) continue;
      supplied.metrics.insert(metric);
      if (supplied.exporter.empty()) supplied.exporter = exporter.labels;
    }
  }
  return supplied;
}

}  // namespace gapless::child
