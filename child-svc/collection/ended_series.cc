#include "child-svc/collection/ended_series.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/store/child_store.h"
#include "common/store/part_cursor.h"

namespace gapless::child {

EndedSeries::EndedSeries(store::Store& store, const Intake& intake,
                         const std::filesystem::path& file)
    : store_(store), intake_(intake), record_(file) {}

absl::Status EndedSeries::Load(Time now) {
  if (const absl::Status loaded = record_.Load(); !loaded.ok()) {
    LogWarn("the last run's series are unknown, and get no stale markers", {{"reason", loaded}});
  }
  const std::vector<Key> recorded = record_.keys();
  if (recorded.empty()) return absl::OkStatus();
  // The last run may have had another --name, so search every child that is not a copy.
  std::map<std::string, Time> newest;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    for (const auto& [name, child] : view.children()) {
      if (!child.state().upstream) newest[name] = child.extent().before;
    }
  }
  for (const auto& [name, time] : newest) {
    GAPLESS_RETURN_IF_ERROR(FindLeftovers(name, time, recorded.size(), now));
  }
  // A recorded series that the store lacks was refused or has expired, and needs no marker.
  for (const Key key : recorded) {
    if (!leftovers_.contains(key)) record_.Remove(key);
  }
  return absl::OkStatus();
}

// The record has only hashes, so the parts must be searched. Those of the last run's latest rows
// are nearly always the newest, so it looks ever further back. It gives up on a series that the
// store refused, rather than read all that have ended.
absl::Status EndedSeries::FindLeftovers(const std::string& child, Time newest, size_t wanted,
                                        Time now) {
  constexpr size_t kSparePartsRead = 65536;
  store::PartSet read;
  const auto is_done = [&] {
    return leftovers_.size() >= wanted || read.size() > kSparePartsRead + 2 * wanted;
  };
  const auto visit = [&](const store::ChildStore& /*child*/, const store::Part* part) {
    if (part != nullptr && !read.Contains(part->id())) {
      read.Add(part->id());
      NoteLeftovers(child, *part, now);
    }
    return is_done() ? store::PartCursor::Step::kStop : store::PartCursor::Step::kNext;
  };
  for (Millis age = std::chrono::seconds(10); !is_done() && age < 16 * kAllTime.length();
       age *= 16) {
    const auto is_recent = [after = std::max(newest - age, Time())](const store::Summary& parts) {
      return parts.active_until > after;
    };
    GAPLESS_RETURN_IF_ERROR(store::PartCursor({child, is_recent}).Walk(store_, visit));
  }
  return absl::OkStatus();
}

void EndedSeries::NoteLeftovers(const std::string& child, const store::Part& part, Time now) {
  // The clock may have stepped back, and a marker must follow the last sample.
  const Time end = std::max(now, part.extent().before + Millis(1));
  for (const store::Dimension& dimension : part.dimensions()) {
    const Key key = SeriesRecord::KeyOf(child, part.chart().labels, dimension.labels);
    if (!record_.Contains(key)) continue;
    SeriesName name{part.chart().labels, dimension.labels};
    const bool may_continue = child == intake_.child && intake_.filter.Passes(intake_.child, name);
    leftovers_[key] = {child, std::move(name), end, may_continue};
  }
}

void EndedSeries::AddCollector(size_t collector, CollectorLabels labels) {
  collectors_[collector].labels = std::move(labels);
  next_collector_ = std::max(next_collector_, collector + 1);
}

void EndedSeries::NoteAllAdded() {
  for (auto& [key, leftover] : leftovers_) {
    leftover.awaits_below = std::min(leftover.awaits_below, next_collector_);
  }
  markers_may_be_due_ = true;
}

void EndedSeries::RemoveCollector(size_t collector, const WriteBatch& markers) {
  for (const auto& [series, point] : markers.samples) {
    const SeriesName& name = markers.series[series];
    const Key key = SeriesRecord::KeyOf(intake_.child, name.chart, name.dimension);
    const Leftover leftover{std::string(intake_.child), name, point.time, true, next_collector_};
    if (leftovers_.insert_or_assign(key, leftover).second) record_.Add(key);
  }
  const std::vector<Key> latest = std::move(collectors_.extract(collector).mapped().latest);
  replaced_.insert(replaced_.end(), latest.begin(), latest.end());
  markers_may_be_due_ = true;
}

void EndedSeries::Note(size_t collector, const WriteBatch& rows) {
  std::vector<bool> is_current(rows.series.size());
  for (const auto& [series, point] : rows.samples) {
    // Exemplars get no marker.
    const bool is_exemplar = !rows.payloads.empty() && !rows.payloads.Find(point.bits).empty() &&
                             KindOf(rows.series[series].dimension) == ValueKind::kExemplar;
    is_current[series] = point.bits != kStaleMarkerBits && !is_exemplar;
  }
  Collector& noted = collectors_.at(collector);
  markers_may_be_due_ |= !std::exchange(noted.has_had_row, true);
  if (rows.IsKnownToHave(noted.series_version) && is_current == noted.is_current) return;

  std::vector<Key> keys;
  keys.reserve(rows.series.size());
  for (size_t i = 0; i < rows.series.size(); ++i) {
    const auto& [chart, dimension] = rows.series[i];
    if (is_current[i]) keys.push_back(SeriesRecord::KeyOf(intake_.child, chart, dimension));
  }
  noted.series_version = rows.series_version;
  noted.is_current = std::move(is_current);
  std::ranges::sort(keys);
  if (keys == noted.latest) return;
  std::vector<Key> added;
  std::ranges::set_difference(keys, noted.latest, std::back_inserter(added));
  for (const Key key : added) record_.Add(key);
  for (const Key key : keys) {
    if (leftovers_.erase(key) > 0) record_.Remove(key);
  }
  std::ranges::set_difference(noted.latest, keys, std::back_inserter(replaced_));
  noted.latest = std::move(keys);
}

void EndedSeries::AfterWrite() {
  for (const Key key : std::exchange(replaced_, {})) record_.Remove(key);
  if (std::exchange(markers_may_be_due_, false)) {
    std::vector<Key> due = DueLeftovers();
    // A collector that had the series beside the removed one still has it.
    std::erase_if(due, [&](Key key) {
      if (!record_.IsShared(key)) return false;
      leftovers_.erase(key);
      record_.Remove(key);
      return true;
    });
    absl::Status written;
    for (std::span rest(due); !rest.empty() && written.ok();) {
      const std::span some = rest.first(std::min(rest.size(), kBatchSamples));
      written = WriteMarkers(some);
      rest = rest.subspan(some.size());
    }
    markers_may_be_due_ = !written.ok();  // The store itself reports why it cannot write.
    if (leftovers_.empty()) leftovers_.rehash(0);
  }
  if (!record_.has_failed()) Save();
}

// A series has ended once each collector that could write it has had a row without it.
std::vector<EndedSeries::Key> EndedSeries::DueLeftovers() const {
  // The lowest numbers of the collectors that have had no row.
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, size_t> awaited;
  size_t awaited_for_any = kUnknownCollector;
  for (const auto& [number, collector] : collectors_) {
    if (collector.has_had_row) continue;
    awaited.try_emplace({collector.labels.job, collector.labels.instance}, number);
    if (collector.labels.may_have_others) awaited_for_any = std::min(awaited_for_any, number);
  }
  std::vector<Key> due;
  for (const auto& [key, leftover] : leftovers_) {
    const Labels& chart = leftover.name.chart;
    const auto own = awaited.find(std::pair(chart.Get(kJobLabel), chart.Get(kInstanceLabel)));
    const bool is_awaited = leftover.awaits_below == kUnknownCollector ||
                            awaited_for_any < leftover.awaits_below ||
                            (own != awaited.end() && own->second < leftover.awaits_below);
    if (!leftover.may_continue || !is_awaited) due.push_back(key);
  }
  return due;
}

// Writes to the store directly. Through the child's sink, the ended series would count as active
// under --max-series.
absl::Status EndedSeries::WriteMarkers(std::span<const Key> keys) {
  WriteBatch ended;
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    std::map<store::ChildStore*, std::vector<Sample>> markers;
    for (const Key key : keys) {
      const auto& [child, name, end, may_continue, awaits_below] = leftovers_.at(key);
      store::ChildStore* const child_store = transaction.Find(child);
      if (child_store == nullptr) continue;
      GAPLESS_ASSIGN_OR_RETURN(const auto series, child_store->catalog().FindSeries(name));
      if (!series) continue;
      markers[child_store].push_back({series->ref(), {end, kStaleMarkerBits}});
      if (child != intake_.child) continue;
      ended.samples.push_back(
          {static_cast<uint32_t>(ended.series.size()), {end, kStaleMarkerBits}});
      ended.series.push_back(name);
    }
    for (const auto& [child_store, samples] : markers) {
      const auto appended =
          child_store->Append(samples, {.live_after = kAllTime.after, .now = MonotonicNow()});
      if (appended.ok()) continue;
      transaction.Abandon(appended.status());
      return appended.status();
    }
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  LogInfo("series that are no longer collected have ended", {{"series", keys.size()}});
  if (intake_.observe) intake_.observe(ended);
  for (const Key key : keys) {
    leftovers_.erase(key);
    record_.Remove(key);
  }
  return absl::OkStatus();
}

void EndedSeries::Save() {
  const bool had_failed = record_.has_failed();
  if (const absl::Status saved = record_.Save(); !saved.ok() && !had_failed) {
    LogWarn("cannot record which series are collected", {{"reason", saved}});
  }
}

}  // namespace gapless::child
