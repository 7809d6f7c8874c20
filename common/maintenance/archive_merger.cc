#include "common/maintenance/archive_merger.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/maintenance/steps.h"

namespace gapless::maintenance {
namespace {

constexpr size_t kClosedPerStep = 1024;

absl::StatusOr<store::Series> FindOrAddSeries(store::ChildStore& child, const store::Part& old,
                                              size_t dimension) {
  const store::Chart& chart = old.chart();
  GAPLESS_ASSIGN_OR_RETURN(const store::Chart* known, child.catalog().FindChart(chart.labels));
  GAPLESS_ASSIGN_OR_RETURN(
      const store::Series series,
      child.FindOrAddSeries({chart.labels, old.dimensions()[dimension].labels}));
  if (known == nullptr)
    GAPLESS_RETURN_IF_ERROR(child.Describe(series.part->chart(), chart.metadata));
  return series;
}

// Once the store has all that the archive has, it lacks only what the archive's ledgers say.
absl::Status AdoptGaps(const store::Part& old, store::ChildStore& into) {
  IntervalMap<GapReason> gaps = old.ledger().Gaps(kAllTime);
  gaps.EraseIf(kAllTime, [](GapReason reason) { return reason == GapReason::kExpired; });
  for (size_t i = 0; i < old.dimensions().size() && !gaps.empty(); ++i) {
    GAPLESS_ASSIGN_OR_RETURN(const store::Series series, FindOrAddSeries(into, old, i));
    into.EditLedger(*series.part, gaps.front().range.Hull(gaps.back().range), [&](Ledger& ledger) {
      for (const auto& [span, reason] : gaps) {
        StateOf(reason) == GapState::kPending ? ledger.Add(span, {})
                                              : ledger.MarkAbsent(span, reason);
      }
    });
  }
  return absl::OkStatus();
}

// Of the losses that a repair has marked, only those stay that the archive has too.
absl::Status CloseDamage(const store::ChildStore& from, store::ChildStore& into,
                         store::Part& part) {
  IntervalMap<GapReason> old_gaps;
  for (const store::Dimension& dimension : part.dimensions()) {
    GAPLESS_ASSIGN_OR_RETURN(const auto old,
                             from.catalog().FindSeries({part.chart().labels, dimension.labels}));
    if (!old) continue;
    for (const auto& [span, reason] : old->part->ledger().Gaps(kAllTime)) {
      if (reason != GapReason::kExpired) old_gaps.Set(span, reason);
    }
  }
  for (const auto& [span, reason] : part.ledger().absent().Within(kAllTime)) {
    if (reason != GapReason::kDamaged) continue;
    for (const TimeRange whole : old_gaps.Holes(span)) {
      into.EditLedger(part, whole, [&](Ledger& ledger) { ledger.Close(whole); });
    }
  }
  return absl::OkStatus();
}

void AdoptNamelessGaps(const store::ChildStore& from, store::ChildStore& into, bool closes_damage) {
  if (closes_damage) {
    into.EditState().dropped.EraseIf(kAllTime, [](const store::Dropped& dropped) {
      return dropped.reason == GapReason::kDamaged;
    });
  }
  for (const auto& [span, dropped] : from.state().dropped) {
    if (IsListedLoss(dropped.reason)) into.AddNamelessLoss(span, dropped.reason);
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
  if (is_forgotten) {
    position_ = {from.name() + '\0'};
  } else {
    status = position_.has_all_samples ? CloseSomeGaps(from, into) : MergeSome(from, into);
  }
  // A failure of the archive's is none of the store's.
  if (!archive_read_.ok()) {
    archive.NoteReadFailure(archive_read_);
    transaction.Commit().IgnoreError();  // It shows in the store's stats.
    return std::exchange(archive_read_, absl::OkStatus());
  }
  if (status.ok()) status = transaction.Commit();
  if (status.ok()) return false;
  transaction.Abandon(status);
  position_ = before;
  return status;
}

absl::Status ArchiveMerger::MergeSome(const store::ChildStore& from, store::ChildStore& into) {
  const auto id = from.catalog().Select(store::AnyPart, position_.part, 1).First();
  if (!id) {
    position_ = {.child = from.name(), .has_all_samples = true};
    return absl::OkStatus();
  }
  if (*id != position_.part) position_ = {from.name(), *id};
  const absl::StatusOr<store::Part*> part = from.catalog().Find(*id);
  GAPLESS_RETURN_IF_ERROR(archive_read_ = part.status());
  const Time floor = std::max(position_.after, into.state().retained_evicted_until);
  const auto slice = from.Read(**part, {floor, kAllTime.before}, kAllTime.before);
  const auto columns = slice.ok() ? slice->Decode() : slice.status();
  GAPLESS_RETURN_IF_ERROR(archive_read_ = columns.status());
  GAPLESS_RETURN_IF_ERROR(MergeColumns(**part, *columns, into));
  position_.after = slice->covered.before;
  if (position_.after < kAllTime.before) return absl::OkStatus();
  position_ = {from.name(), store::After(*id)};
  return AdoptGaps(**part, into);
}

absl::Status ArchiveMerger::CloseSomeGaps(const store::ChildStore& from, store::ChildStore& into) {
  // The spans that a later repair has marked cannot be told from those of this archive's.
  const bool is_latest =
      found_.is_latest && store_.stats().repairs.count <= archive_->stats().repairs.count + 1;
  const auto has_gaps = [&](const store::Summary& parts) { return is_latest && parts.has_gaps; };
  const store::PartSet ids = into.catalog().Select(has_gaps, position_.part, kClosedPerStep);
  for (const PartId id : ids) {
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, into.catalog().Find(id));
    GAPLESS_RETURN_IF_ERROR(archive_read_ = CloseDamage(from, into, *part));
    position_.part = store::After(id);
  }
  if (!ids.empty()) return absl::OkStatus();
  AdoptNamelessGaps(from, into, is_latest);
  position_ = {from.name() + '\0'};
  return absl::OkStatus();
}

absl::Status ArchiveMerger::MergeColumns(const store::Part& part, const Columns& columns,
                                         store::ChildStore& into) {
  SampleList list;
  for (const Column& column : columns) {
    GAPLESS_ASSIGN_OR_RETURN(const store::Series series,
                             FindOrAddSeries(into, part, column.dimension));
    list.Add(series.ref(), column);
  }
  GAPLESS_ASSIGN_OR_RETURN(const store::AppendResult result, into.Append(list));
  merged_samples_ += result.stored;
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
