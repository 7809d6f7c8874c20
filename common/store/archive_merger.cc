#include "common/store/archive_merger.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/model/status.h"
#include "common/store/append.h"
#include "common/store/read.h"
#include "common/store/upkeep.h"

namespace gapless {
namespace {

SeriesRef FindOrAddSeries(Source& source, const Family& family, const Labels& dimension) {
  if (const Family* found = source.catalog().FindFamily(family.labels)) {
    if (const auto series = Catalog::FindSeries(*found, dimension)) return *series;
    return source.AddSeries(family.labels, dimension);
  }
  const SeriesRef series = source.AddSeries(family.labels, dimension);
  source.Describe(*source.catalog().FindFamily(family.labels), family.metadata);
  return series;
}

// The store now has all that the archive has, so it lacks only what the archive's ledgers say.
void AdoptGaps(const Source& from, Source& into, bool closes_damage) {
  const auto is_damage = [](GapReason reason) { return reason == GapReason::kDamaged; };
  if (closes_damage) {
    for (const auto& [id, chart] : into.catalog().charts()) {
      for (const auto& [span, reason] : chart->ledger().absent().Within(kAllTime)) {
        if (!is_damage(reason)) continue;
        into.EditLedger(*chart, span, [range = span](Ledger& ledger) { ledger.Close(range); });
      }
    }
    into.EditState().dropped.EraseIf(
        kAllTime, [&](const Dropped& dropped) { return is_damage(dropped.reason); });
  }
  for (const auto& [span, dropped] : from.state().dropped) {
    if (IsListedLoss(dropped.reason)) into.AddDroppedAtSource(span, dropped.reason);
  }
  for (const auto& [id, old] : from.catalog().charts()) {
    IntervalMap<GapReason> gaps = old->ledger().Gaps(kAllTime);
    gaps.EraseIf(kAllTime, [](GapReason reason) { return reason == GapReason::kExpired; });
    for (size_t i = 0; i < old->dimensions.size() && !gaps.empty(); ++i) {
      const SeriesRef series = FindOrAddSeries(into, *old->family, old->dimensions[i].labels);
      into.EditLedger(*into.catalog().Find(series.chart),
                      gaps.front().range.Hull(gaps.back().range), [&](Ledger& ledger) {
                        for (const auto& [span, reason] : gaps) {
                          StateOf(reason) == GapState::kPending ? ledger.Add(span, {})
                                                                : ledger.MarkAbsent(span, reason);
                        }
                      });
    }
  }
  into.Replan();
}

}  // namespace

absl::Status ArchiveMerger::Tick() {
  if (!archive_) {
    found_ = disk_.FindMendedArchive();
    if (!found_.disk) return absl::OkStatus();
    GAPLESS_ASSIGN_OR_RETURN(archive_,
                             Store::Open(*found_.disk, {.random = [] { return uint64_t{0}; }}));
    position_ = {};
    merged_samples_ = 0;
  }
  for (size_t steps = 0; steps < kMaxStepsPerTick; ++steps) {
    cap_.MakeRoom();
    const absl::StatusOr<bool> is_done = Step();
    // The archive has more damage than showed at first.
    if (!archive_->stats().damage.ok()) archive_.reset();
    GAPLESS_RETURN_IF_ERROR(is_done.status());
    if (!*is_done) continue;
    archive_.reset();
    found_ = {};
    disk_.RemoveMendedArchive();
    warn_("the files that a repair had replaced are whole again, and were merged", "",
          absl::StrCat(merged_samples_, " samples came back"));
    break;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ArchiveMerger::Step() {
  GAPLESS_ASSIGN_OR_RETURN(Transaction archive, archive_->Begin());
  const auto child = archive.sources().lower_bound(position_.child);
  if (child == archive.sources().end()) return true;
  if (child->first != position_.child) position_ = {child->first};
  Source& from = *child->second;

  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const bool is_new = transaction.Find(from.name()) == nullptr;
  Source& into = transaction.FindOrAdd(from.name());
  if (is_new)
    into.EditState().upstream = from.state().upstream ? std::optional(Upstream()) : std::nullopt;
  const bool is_forgotten = into.state().upstream && into.state().upstream->forgotten;

  const Position before = position_;
  absl::Status status;
  const auto chart = from.catalog().charts().lower_bound(position_.chart);
  if (chart != from.catalog().charts().end() && !is_forgotten) {
    if (chart->first != position_.chart) position_ = {from.name(), chart->first};
    const Time floor = std::max(position_.after, into.state().evicted_until);
    const auto slice = ReadChart(from, *chart->second, {floor, kAllTime.before}, kAllTime.before);
    const auto columns = slice.ok() ? slice->Decode() : slice.status();
    if (!columns.ok()) {
      archive.NoteReadFailure(columns.status());
      transaction.Commit().IgnoreError();  // It shows in the store's stats.
      return columns.status();
    }
    status = MergeColumns(*chart->second, *columns, into);
    position_.after = slice->covered.before;
    if (position_.after == kAllTime.before)
      position_ = {from.name(), ChartId{Raw(chart->first) + 1}};
  } else {
    // The spans that a later repair has marked cannot be told from those of this archive's.
    const bool is_latest =
        found_.is_latest && store_.stats().repairs.count <= archive_->stats().repairs.count + 1;
    if (!is_forgotten) AdoptGaps(from, into, is_latest);
    position_ = {from.name() + '\0'};
  }
  if (status.ok()) status = transaction.Commit();
  if (status.ok()) return false;
  transaction.Abandon(status);
  position_ = before;
  return status;
}

absl::Status ArchiveMerger::MergeColumns(const Chart& chart, const Columns& columns, Source& into) {
  std::vector<Sample> samples;
  for (const auto& [dimension, points] : columns) {
    const SeriesRef series =
        FindOrAddSeries(into, *chart.family, chart.dimensions[dimension].labels);
    for (const Point point : points) samples.push_back({series, point});
  }
  GAPLESS_ASSIGN_OR_RETURN(const AppendResult result, Append(into, samples, {}));
  merged_samples_ += result.stored;
  return absl::OkStatus();
}

}  // namespace gapless
