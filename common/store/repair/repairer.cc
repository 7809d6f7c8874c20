#include "common/store/repair/repairer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/store/format/records.h"

namespace gapless::store {
namespace {

std::string RepairsKey() { return StateKey{.kind = RecordKind::kRepairs}.Encode(); }

std::string Describe(std::string_view cause, const tables::Damage& damage, TimeRange lost) {
  std::string text(cause.empty() ? "a data file was damaged" : cause);
  if (damage.lost_last_commits) text += "; the last writes may be lost";
  if (damage.Touches(tables::Table::kState))
    text += "; the catalog was rebuilt under a new store id";
  if (lost.empty()) return text + "; no span had to be marked as damaged";
  const std::string start = lost.after == kAllTime.after
                                ? "up to "
                                : absl::StrCat("between ", FormatTime(lost.first()), " and ");
  return absl::StrCat(text, "; spans ", start, FormatTime(lost.before), " are marked as damaged");
}

}  // namespace

void Repairer::Repair(Part& part, const IntactBlocks& intact, std::optional<Time> whole_until) {
  const IntervalMap<Revision> late = part.changed().ToMap();
  const Time newest = part.extent().before;
  RecordLostBlocks(part, intact);
  RecordNameless(intact.nameless);
  if (whole_until) RecordLostRows(part, {*whole_until, newest}, late);
  if (!damage_.Touches(tables::Table::kState)) return;
  if (part.binding()) child_.replica().SetBinding(part, std::nullopt);
  if (!MayHaveLostItsLedger(part)) return;
  child_.replica().SetKnown(part, std::nullopt, {});
  Ledger ledger = part.ledger();
  ledger.ForgetRevisions();
  child_.SetLedger(part, std::move(ledger));
}

void Repairer::RecordLostBlocks(Part& part, const IntactBlocks& intact) {
  const bool has_more = !intact.hull.empty() && !part.sealed().Contains(intact.hull);
  const bool differs =
      has_more || part.sealed_samples() != intact.samples || part.sealed_bytes() != intact.bytes;
  if (may_write_ && differs) {
    BlockTable::Load(part, part.sealed().Hull(intact.hull), intact.samples, intact.bytes,
                     part.sealed_revision());
    child_.dirty_.MarkPart(part);
    if (has_more) child_.Touch(part, intact.hull);
  }
  for (const TimeRange range : intact.missing) LoseBlocks(part, range);
}

absl::Status Repairer::Finish(const LogLosses& losses) {
  RecordNameless(losses.nameless);
  // A lost record of the log may have written at any time, and to parts that were born in it. And a
  // part that has lost both its records and its blocks leaves no trace. A copy hears of all these
  // again from upstream.
  const bool state_is_damaged = damage_.Touches(tables::Table::kState);
  const bool has_lost_parts = state_is_damaged && damage_.Touches(BlockKey::All(child_.id()));
  if (!is_replica_ && (!losses.breaks.empty() || has_lost_parts)) {
    RecordNameless({kAllTime.after, std::max(damage_.last_write + kMaxTimeAhead, extent_.before)});
  }
  // Any record may be older than the others, so both peers start from the first revision.
  if (state_is_damaged) {
    child_.subscribers().ForgetReports();
    child_.replica().EditProgress().GoBackTo({});
    child_.replica().EditProgress().announced_until = {};
  }
  // The log may name series that are gone, and whose numbers will be used again.
  for (bool has_ended = false; !has_ended;) {
    GAPLESS_ASSIGN_OR_RETURN(has_ended, child_.Seal(codec::kMaxBlockSamples));
  }
  child_.DoubtSiblingMarks();
  child_.EditState();
  return absl::OkStatus();
}

// The part's rows after `unsure.after` may have been in the missing records of the log.
void Repairer::RecordLostRows(Part& part, TimeRange unsure, const IntervalMap<Revision>& late) {
  if (unsure.after == kAllTime.after) unsure.after = extent_.after;
  // A copy is told again of whatever came after its last row.
  if (!is_replica_) unsure.before = std::max(unsure.before, damage_.last_write);
  Lose(part, unsure);
  // Commits that were lost from the end left nothing of theirs in the part's record.
  if (!damage_.Touches(tables::Table::kState)) return;
  for (const auto& span : late) {
    if (span.value > part.sealed_revision()) Lose(part, span.range);
  }
  if (!is_replica_) return;
  child_.EditLedger(part, part.extent(),
                    [&](Ledger& ledger) { ledger.Add(part.extent(), {.recheck = true}); });
}

void Repairer::Lose(Part& part, TimeRange range) {
  if (range.empty()) return;
  lost_ = lost_.Hull(range);
  child_.EditLedger(part, range, [&](Ledger& ledger) {
    ledger.MarkAbsent(range, GapReason::kDamaged);
    if (is_replica_) ledger.Add(range, {});
  });
  child_.DoubtSiblingMarks();
  if (!is_replica_ || part.chart().part_count() == 1) return;
  TimeRange& of_chart = lost_of_charts_[part.chart().PartIds().front()];
  of_chart = of_chart.Hull(range);
}

// After a wipe, upstream may have a series in another part of its chart than this store has. So
// what one part has lost may come only in the answer for another.
absl::Status Repairer::WantFromOtherParts() {
  for (const auto& [first, lost] : std::exchange(lost_of_charts_, {})) {
    GAPLESS_ASSIGN_OR_RETURN(const Part* member, child_.catalog().Find(first));
    for (const PartId id : member->chart().PartIds()) {
      GAPLESS_ASSIGN_OR_RETURN(Part * part, child_.catalog().Find(id));
      const TimeRange range = lost.Intersect(part->extent());
      if (range.empty() || (part->binding() && part->bound_series().empty())) continue;
      child_.EditLedger(*part, range, [&](Ledger& ledger) { ledger.Add(range, {}); });
      if (!part->binding()) Recall();
    }
  }
  return absl::OkStatus();
}

// Only the end of a pass of announcements shows that upstream no longer has a part.
void Repairer::Recall() {
  if (!may_write_ || !is_replica_) return;
  child_.EditState().upstream.value().is_recalled = true;
  child_.Post(Event::kRecall);
}

// As with an eviction, a parent that has the span need not hear of it, and any other will ask.
void Repairer::LoseBlocks(Part& part, TimeRange range) {
  if (may_write_ &&
      (is_replica_ || damage_.Touches(tables::Table::kState) || damage_.lost_last_commits)) {
    return Lose(part, range);
  }
  lost_ = lost_.Hull(range);
  Ledger ledger = part.ledger();
  ledger.MarkAbsent(range, GapReason::kDamaged);
  if (!may_write_) {
    DirtySet::MarkUnsavable(part);
    return ChangeTracker::ShowLedger(part, std::move(ledger));
  }
  child_.SetLedger(part, std::move(ledger));
  child_.store_state_.Advance();
}

void Repairer::RecordNameless(TimeRange range) {
  if (range.empty()) return;
  lost_ = lost_.Hull(range);
  child_.AddNamelessLoss(range, GapReason::kDamaged);
}

// If so, only upstream can tell what a copy lacks, since the log knows of no gaps.
bool Repairer::MayHaveLostItsLedger(const Part& part) const {
  const auto is_in_hole = [&](RecordKind kind, uint64_t number) {
    return damage_.Touches(tables::KeyRange::Only(tables::Table::kState,
                                                  StateKey{kind, child_.id(), number}.Encode()));
  };
  return is_in_hole(RecordKind::kPartState, Raw(part.id())) || is_in_hole(RecordKind::kChild, 0) ||
         is_in_hole(RecordKind::kProgress, 0);
}

absl::StatusOr<Repairs> ReadRepairs(tables::WriteBuffer& buffer) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, buffer.Get(tables::Table::kState, RepairsKey()));
  return DecodeRepairs(record.value_or(""));
}

Repairs StageRepair(tables::WriteBuffer& buffer, std::string_view cause,
                    const tables::Damage& damage, TimeRange lost) {
  Repairs repairs{ReadRepairs(buffer).value_or(Repairs{}).count + 1, Describe(cause, damage, lost)};
  buffer.Put(tables::Table::kState, RepairsKey(), EncodeRepairs(repairs));
  return repairs;
}

}  // namespace gapless::store
