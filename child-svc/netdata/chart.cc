#include "child-svc/netdata/chart.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child::netdata {

absl::StatusOr<Chart::Stored> Chart::Define(const Definition& definition, const Agent& agent,
                                            const Destination& destination, Time after,
                                            Unwritten& out,
                                            absl::FunctionRef<void(const absl::Status&)> refuse) {
  absl::flat_hash_map<SeriesName, Series> former;
  for (Series& series : std::exchange(series_, {})) former.emplace(series.name, series);
  by_id_.clear();
  interval_ = definition.interval;
  if (IsValidUtf8(definition.title)) help_ = CutHelp(definition.title);

  const Intake& intake = destination.intake;
  Stored stored;
  absl::flat_hash_set<std::string_view> names;
  for (const Definition::Dimension& dimension : definition.dimensions) {
    if (by_id_.contains(dimension.id)) continue;
    const bool shares_name = !names.insert(dimension.name).second;
    absl::StatusOr<SeriesName> name =
        definition.NameOf(dimension, shares_name, agent, intake.child);
    if (!name.ok()) {
      refuse(absl::InvalidArgumentError(absl::StrCat("dimension ", Quoted(dimension.id), " of ",
                                                     Quoted(definition.id), ": ",
                                                     name.status().message())));
      continue;
    }
    by_id_[dimension.id] = series_.size();
    if (auto known = former.extract(*name)) {
      series_.push_back(std::move(known.mapped()));
      continue;
    }
    Series& series = series_.emplace_back(Series{*std::move(name)});
    series.is_wanted = intake.filter.Passes(intake.child, series.name);
    if (!series.is_wanted) continue;
    GAPLESS_ASSIGN_OR_RETURN(const auto point, destination.find_newest(series.name, after));
    if (!point) continue;
    series.newest = ToUnixMillis(point->time) / 1000;
    series.is_open = point->bits != kStaleMarkerBits;
    stored.newest = std::max(stored.newest.value_or(0), series.newest);
    if (series.is_open) {
      stored.oldest_loose_end =
          std::min(stored.oldest_loose_end.value_or(series.newest), series.newest);
    }
  }
  for (auto& [name, series] : former) End(series, out);
  return stored;
}

bool Chart::is_wanted() const { return std::ranges::any_of(series_, &Series::is_wanted); }

std::optional<uint32_t> Chart::Find(std::string_view dimension) const {
  const auto found = by_id_.find(ToAbsl(dimension));
  return found == by_id_.end() ? std::nullopt : std::optional(found->second);
}

void Chart::AddRow(Seconds time, Seconds interval, std::span<const Value> values, Unwritten& out) {
  interval_ = std::max(interval_, interval);
  for (const auto& [dimension, value] : values) {
    Series& series = series_[dimension];
    if (time <= series.newest) continue;
    if (time - interval > series.newest) End(series, out);
    Add(series, {FromUnixMillis(time * 1000), ToBits(value)}, out);
    series.newest = time;
    series.is_open = true;
  }
}

void Chart::NoteCompleteUntil(Seconds time, Unwritten& out) {
  for (Series& series : series_) {
    if (series.newest + interval_ <= time) End(series, out);
  }
}

void Chart::EndAll(Unwritten& out) {
  for (Series& series : series_) End(series, out);
}

void Chart::End(Series& series, Unwritten& out) {
  if (!std::exchange(series.is_open, false)) return;
  Add(series, {FromUnixMillis(series.newest * 1000 + 999), kStaleMarkerBits}, out);
}

void Chart::Add(Series& series, Point point, Unwritten& out) {
  WriteBatch& batch = out.batch;
  if (std::exchange(series.batch, out.number) != out.number) {
    series.index = batch.series.size();
    batch.series.push_back(series.name);
  }
  batch.samples.push_back({series.index, point});
  if (help_) {
    batch.descriptions.push_back({series.name.chart, {MetricType::kGauge, *std::move(help_)}});
    help_.reset();
  }
}

}  // namespace gapless::child::netdata
