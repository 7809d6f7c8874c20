#include "common/maintenance/archive_merger.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/maintenance/steps.h"

namespace gapless::maintenance {
namespace {

SeriesRef FindOrAddSeries(store::ChildStore& child, const store::Chart& chart,
                          const Labels& dimension) {
  if (const store::Chart* found = child.catalog().FindChart(chart.labels)) {
    if (const auto series = store::Catalog::FindSeries(*found, dimension)) return *series;
    return child.AddSeries(chart.labels, dimension);
  }
  const SeriesRef series = child.AddSeries(chart.labels, dimension);
  child.Describe(*child.catalog().FindChart(chart.labels), chart.metadata);
  return series;
}

// The store now has all that the archive has, so it lacks only what the archive's ledgers say.
void AdoptGaps(const store::ChildStore& from, store::ChildStore& into, bool closes_damage) {
  const auto is_damage = [](GapReason reason) { return reason == GapReason::kDamaged; };
  if (closes_damage) {
    for (const auto& [id, part] : into.catalog().parts()) {
      for (const auto& [span, reason] : part->ledger().absent().Within(kAllTime)) {
        if (!is_damage(reason)) continue;
        into.EditLedger(*part, span, [range = span](Ledger& ledger) { ledger.Close(range); });
      }
    }
    into.EditState().dropped.EraseIf(
        kAllTime, [&](const store::Dropped& dropped) { return is_damage(dropped.reason); });
  }
  for (const auto& [span, dropped] : from.state().dropped) {
    if (IsListedLoss(dropped.reason)) into.AddNamelessLoss(span, dropped.reason);
  }
  for (const auto& [id, old] : from.catalog().parts()) {
    IntervalMap<GapReason> gaps = old->ledger().Gaps(kAllTime);
    gaps.EraseIf(kAllTime, [](GapReason reason) { return reason == GapReason::kExpired; });
    for (size_t i = 0; i < old->dimensions().size() && !gaps.empty(); ++i) {
      const SeriesRef series = FindOrAddSeries(into, old->chart(), old->dimensions()[i].labels);
      into.EditLedger(*into.catalog().Find(series.part), gaps.front().range.Hull(gaps.back().range),
                      [&](Ledger& ledger) {
                        for (const auto& [span, reason] : gaps) {
                          StateOf(reason) == GapState::kPending ? ledger.Add(span, {})
                                                                : ledger.MarkAbsent(span, reason);
                        }
                      });
    }
  }
  into.Post(store::Event::kReplan);
}

}  // namespace

absl::Status ArchiveMerger::Tick() {
  if (!archive_) {
    found_ = disk_.FindMendedArchive();
    if (!found_.disk) return absl::OkStatus();
    GAPLESS_ASSIGN_OR_RETURN(
        archive_, store::Store::Open(*found_.disk, {.random = [] { return uint64_t{0}; }}));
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
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView archive, archive_->Read());
  const auto child = archive.children().lower_bound(position_.child);
  if (child == archive.children().end()) return true;
  if (child->first != position_.child) position_ = {child->first};
  const store::ChildStore& from = child->second;

  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const bool is_new = transaction.Find(from.name()) == nullptr;
  store::ChildStore& into = transaction.FindOrAdd(from.name());
  if (is_new)
    into.EditState().upstream =
        from.state().upstream ? std::optional(store::Upstream()) : std::nullopt;
  const bool is_forgotten = into.state().upstream && into.state().upstream->forgotten;

  const Position before = position_;
  absl::Status status;
  const auto part = from.catalog().parts().lower_bound(position_.part);
  if (part != from.catalog().parts().end() && !is_forgotten) {
    if (part->first != position_.part) position_ = {from.name(), part->first};
    const Time floor = std::max(position_.after, into.state().evicted_until);
    const auto slice = from.Read(*part->second, {floor, kAllTime.before}, kAllTime.before);
    const auto columns = slice.ok() ? slice->Decode() : slice.status();
    if (!columns.ok()) {
      archive.NoteReadFailure(columns.status());
      transaction.Commit().IgnoreError();  // It shows in the store's stats.
      return columns.status();
    }
    status = MergeColumns(*part->second, *columns, into);
    position_.after = slice->covered.before;
    if (position_.after == kAllTime.before) position_ = {from.name(), PartId{Raw(part->first) + 1}};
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

absl::Status ArchiveMerger::MergeColumns(const store::Part& part, const Columns& columns,
                                         store::ChildStore& into) {
  std::vector<Sample> samples;
  for (const auto& [dimension, points] : columns) {
    const SeriesRef series =
        FindOrAddSeries(into, part.chart(), part.dimensions()[dimension].labels);
    for (const Point point : points) samples.push_back({series, point});
  }
  GAPLESS_ASSIGN_OR_RETURN(const store::AppendResult result, into.Append(samples, {}));
  merged_samples_ += result.stored;
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
