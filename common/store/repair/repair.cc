#include "common/store/repair/repair.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/store/format/load.h"
#include "common/store/format/records.h"
#include "common/store/repair/block_survey.h"
#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

std::string RepairsKey() { return StateKey{.kind = RecordKind::kRepairs}.Encode(); }

absl::StatusOr<tables::Damage> ConsumeDamage(tables::Tables& tables, tables::WriteBuffer& buffer) {
  tables::Damage damage;
  const tables::KeyRange range = tables::kDamageKeys.All();
  const auto cursor = tables.NewCursor(tables::Table::kState);
  for (cursor->Seek(range.begin); cursor->Valid() && cursor->key() < range.end; cursor->Next()) {
    if (!tables::DecodeDamage(cursor->value(), damage).ok()) damage.DoubtEverything();
    buffer.Delete(tables::Table::kState, std::string(cursor->key()));
  }
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  // The findings of an earlier salvage may be among what a later one lost.
  if (damage.Touches(range)) damage.DoubtEverything();
  std::ranges::move(tables.SkipBadBlocks(), std::back_inserter(damage.holes));
  return damage;
}

// The record of the counters may be older than the others.
Revision LastRevision(const ChildStores& children, Revision last) {
  for (const auto& [name, child] : children) {
    for (const auto& [id, part] : child.catalog().parts()) {
      last = std::max({last, part->last_change(), part->sealed_revision()});
    }
    for (const auto& span : child.state().dropped) last = std::max(last, span.value.revision);
  }
  return last;
}

// A parent takes the time before a new store's start for lost. This store is new in name only, and
// records its own losses.
void DateFromFirstSample(const ChildStores& children, StoreState& store_state) {
  Time& started = store_state.runs.front().started;
  for (const auto& [name, child] : children) {
    if (!child.extent().empty()) started = std::min(started, child.extent().first());
  }
}

// A part whose deletion was lost may be back beside its successor.
void DropSuperseded(ChildStore& child) {
  std::set<std::pair<const Chart*, uint32_t>> numbers;
  std::set<std::pair<const Chart*, std::string_view>> series;
  std::vector<Part*> superseded;
  for (const auto& [id, part] : std::views::reverse(child.catalog().parts())) {
    bool is_unique = numbers.emplace(&part->chart(), part->number()).second;
    for (const Dimension& dimension : part->dimensions()) {
      is_unique &= series.emplace(&part->chart(), dimension.labels.packed()).second;
    }
    if (!is_unique) superseded.push_back(part);
  }
  for (Part* part : superseded) child.DropPart(*part, GapReason::kDamaged);
}

std::string Describe(const absl::Status& cause, const tables::Damage& damage, TimeRange lost) {
  std::string text = cause.ok() ? "a data file was damaged" : MessageOf(cause);
  if (damage.lost_last_commits) text += "; the last writes may be lost";
  if (damage.Touches(tables::Table::kState))
    text += "; the catalog was rebuilt under a new store id";
  if (lost.empty()) return text + "; no span had to be marked as damaged";
  const std::string start = lost.after == kAllTime.after
                                ? "up to "
                                : absl::StrCat("between ", FormatTime(lost.first()), " and ");
  return absl::StrCat(text, "; spans ", start, FormatTime(lost.before), " are marked as damaged");
}

Repairs StageRepair(tables::WriteBuffer& buffer, std::string description) {
  Repairs repairs{ReadRepairs(buffer).value_or(Repairs{}).count + 1, std::move(description)};
  buffer.Put(tables::Table::kState, RepairsKey(), EncodeRepairs(repairs));
  return repairs;
}

}  // namespace

// Records the losses of one child.
class Repairer {
 public:
  Repairer(ChildStore& child, const tables::Damage& damage, bool may_write = true)
      : child_(child),
        damage_(damage),
        may_write_(may_write),
        is_replica_(child.state().upstream.has_value()),
        extent_(child.extent()) {}

  // Contains all that it has marked as damaged.
  TimeRange lost() const { return lost_; }

  absl::Status Run(BlockSurvey& survey, const LoadLosses& losses) {
    for (const auto& [id, part] : child_.catalog().parts()) {
      const IntervalMap<Revision> late = part->changed();
      const Time newest = part->extent().before;
      RecordLostBlocks(*part, survey.parts[{child_.id(), id}]);
      if (const auto whole = losses.whole_until.find(id); whole != losses.whole_until.end()) {
        RecordLostRows(*part, {whole->second, newest}, late);
      }
    }
    RecordNameless(losses.nameless);
    // A lost record of the log may have written at any time, and to parts that were born in it. And
    // a part that has lost both its records and its blocks leaves no trace. A copy hears of all
    // these again from upstream.
    const bool has_lost_parts =
        damage_.Touches(tables::Table::kState) && damage_.Touches(BlockKey::All(child_.id()));
    if (!is_replica_ && (losses.lacks_log || has_lost_parts)) {
      RecordNameless(
          {kAllTime.after, std::max(damage_.last_write + kMaxTimeAhead, extent_.before)});
    }
    if (damage_.Touches(tables::Table::kState)) Distrust(survey.next_part_ids[child_.id()]);

    // The log may name series that are gone, and whose numbers will be used again.
    for (bool has_ended = false; !has_ended;) {
      GAPLESS_ASSIGN_OR_RETURN(has_ended, child_.Seal(codec::kMaxBlockSamples));
    }
    child_.EditState();
    child_.Save();
    return absl::OkStatus();
  }

  void RecordLostBlocks(Part& part, const IntactBlocks& intact) {
    const bool has_more = !intact.hull.empty() && !part.sealed().Contains(intact.hull);
    if (may_write_ && (has_more || part.sealed_samples() != intact.samples)) {
      BlockTable::Load(part, part.sealed().Hull(intact.hull), intact.samples,
                       part.sealed_revision());
      child_.dirty_.MarkPart(part);
      if (has_more) child_.Touch(part, intact.hull);
    }
    for (const TimeRange range : intact.missing) LoseBlocks(part, range);
  }

 private:
  // The part's rows after `unsure.after` may have been in the missing records of the log.
  void RecordLostRows(Part& part, TimeRange unsure, const IntervalMap<Revision>& late) {
    if (unsure.after == kAllTime.after) unsure.after = extent_.after;
    // A copy is told again of whatever came after its last row.
    if (!is_replica_) unsure.before = std::max(unsure.before, damage_.last_write);
    Lose(part, unsure);
    // Commits that were lost from the end left nothing of theirs in the part's record.
    if (!damage_.Touches(tables::Table::kState)) return;
    for (const auto& span : late) {
      if (span.value > part.sealed_revision()) Lose(part, span.range);
    }
    if (is_replica_) Recheck(part, part.extent());
  }

  void Lose(Part& part, TimeRange range) {
    if (range.empty()) return;
    lost_ = lost_.Hull(range);
    child_.EditLedger(part, range, [&](Ledger& ledger) {
      ledger.MarkAbsent(range, GapReason::kDamaged);
      if (is_replica_) ledger.Add(range, {});
    });
  }

  // As with an eviction, a parent that has the span need not hear of it, and any other will ask.
  void LoseBlocks(Part& part, TimeRange range) {
    if (range.empty()) return;
    if (may_write_ &&
        (is_replica_ || damage_.Touches(tables::Table::kState) || damage_.lost_last_commits)) {
      return Lose(part, range);
    }
    lost_ = lost_.Hull(range);
    Ledger ledger = part.ledger();
    ledger.MarkAbsent(range, GapReason::kDamaged);
    if (!may_write_) return ChangeTracker::ShowLedger(part, std::move(ledger));
    child_.SetLedger(part, std::move(ledger));
    child_.store_state_.Advance();
  }

  void Recheck(Part& part, TimeRange range) {
    child_.EditLedger(part, range, [&](Ledger& ledger) { ledger.Add(range, {.recheck = true}); });
  }

  void RecordNameless(TimeRange range) {
    if (range.empty()) return;
    lost_ = lost_.Hull(range);
    child_.AddNamelessLoss(range, GapReason::kDamaged);
  }

  // If so, only upstream can tell what a copy lacks, since the log knows of no gaps.
  bool MayHaveLostItsLedger(const Part& part) const {
    const auto is_in_hole = [&](RecordKind kind, uint64_t number) {
      return damage_.Touches(tables::KeyRange::Only(tables::Table::kState,
                                                    StateKey{kind, child_.id(), number}.Encode()));
    };
    return is_in_hole(RecordKind::kPartState, Raw(part.id())) ||
           is_in_hole(RecordKind::kChild, 0) || is_in_hole(RecordKind::kProgress, 0);
  }

  // Any record may be older than the others, so both peers start from the first revision.
  void Distrust(PartId next_part_id) {
    ChildState& state = child_.EditState();
    ReplicaState& replica = child_.replica();
    state.next_part_id = std::max(state.next_part_id, next_part_id);
    for (const auto& [id, part] : child_.catalog().parts()) {
      state.next_part_id = std::max(state.next_part_id, PartId{Raw(id) + 1});
      replica.SetBinding(*part, std::nullopt);
      if (!MayHaveLostItsLedger(*part)) continue;
      replica.SetKnown(*part, std::nullopt, {});
      Ledger ledger = part->ledger();
      ledger.ForgetRevisions();
      child_.SetLedger(*part, std::move(ledger));
    }
    child_.subscribers().ForgetReports();
    replica.EditProgress().complete_revision = {};
    replica.EditProgress().announced_until = {};
  }

  ChildStore& child_;
  const tables::Damage& damage_;
  const bool may_write_;
  const bool is_replica_;
  const TimeRange extent_;
  TimeRange lost_;
};

absl::StatusOr<bool> AwaitsRepair(tables::Tables& tables) {
  const tables::KeyRange range = tables::kDamageKeys.All();
  const auto cursor = tables.NewCursor(tables::Table::kState);
  cursor->Seek(range.begin);
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  return cursor->Valid() && cursor->key() < range.end;
}

absl::StatusOr<Repairs> ReadRepairs(tables::WriteBuffer& buffer) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, buffer.Get(tables::Table::kState, RepairsKey()));
  return DecodeRepairs(record.value_or(""));
}

absl::Status Repair(tables::Tables& tables, const absl::Status& cause, const std::string& own_child,
                    const std::function<void(StoreState&)>& begin_run) {
  Contents contents(tables);
  StoreState& state = contents.state;
  tables::WriteBuffer& buffer = contents.commit.buffer;
  GAPLESS_ASSIGN_OR_RETURN(tables::Damage damage, ConsumeDamage(tables, buffer));
  GAPLESS_ASSIGN_OR_RETURN(auto losses, LoadPartially(contents, damage, own_child));
  damage.last_write = std::max(damage.last_write, state.retention_time);
  state.revision = LastRevision(contents.children, state.revision);
  // Peers may have seen revisions and part ids that are about to be used again.
  if (damage.Touches(tables::Table::kState)) state.runs.clear();
  begin_run(state);
  if (state.runs.size() == 1) DateFromFirstSample(contents.children, state);

  for (auto& [name, child] : contents.children) DropSuperseded(child);
  GAPLESS_ASSIGN_OR_RETURN(BlockSurvey survey, SurveyBlocks(contents, losses, damage));
  TimeRange lost;
  for (auto& [name, child] : contents.children) {
    Repairer repairer(child, damage);
    GAPLESS_RETURN_IF_ERROR(repairer.Run(survey, losses[child.id()]));
    lost = lost.Hull(repairer.lost());
  }

  StageRepair(buffer, Describe(cause, damage, lost));
  StageIdentity(state, buffer);
  StageCounters(state, buffer);
  GAPLESS_RETURN_IF_ERROR(buffer.Commit());
  tables.NoteHolesRecorded();
  return absl::OkStatus();
}

absl::StatusOr<bool> RepairHoles(Contents& contents) {
  const bool may_write = contents.write_fault.ok();
  tables::Tables& tables = contents.tables;
  tables::WriteBuffer scratch(tables);
  tables::WriteBuffer& buffer = may_write ? contents.commit.buffer : scratch;
  tables::Damage damage;
  absl::StatusOr<BlockSurvey> survey;
  // The survey may meet the bad blocks of another file.
  do {
    damage.holes = tables.SkipBadBlocks();
    if (damage.holes.empty()) return false;
    survey = SurveyHoles(contents, buffer, damage);
  } while (absl::IsDataLoss(survey.status()) &&
           tables.Diagnose(survey.status()) == tables::Diagnosis::kBadBlocks);
  GAPLESS_RETURN_IF_ERROR(survey.status());

  TimeRange lost;
  for (auto& [name, child] : contents.children) {
    Repairer repairer(child, damage, may_write);
    for (auto it = survey->parts.lower_bound({child.id(), PartId{}});
         it != survey->parts.end() && it->first.first == child.id(); ++it) {
      repairer.RecordLostBlocks(*child.catalog().Find(it->first.second), it->second);
    }
    lost = lost.Hull(repairer.lost());
    child.Post(Event::kReplan);
    // Only the end of a pass of announcements shows that upstream no longer has a part.
    const auto is_unbound = [](const Part* part) { return !part->binding(); };
    if (may_write && child.state().upstream && !repairer.lost().empty() &&
        std::ranges::any_of(child.pending_parts(), is_unbound)) {
      child.EditState().upstream->is_recalled = true;
      child.Post(Event::kRecall);
    }
  }
  contents.repairs = StageRepair(
      buffer, Describe(absl::DataLossError("an unreadable block was set aside"), damage, lost));
  return true;
}

}  // namespace gapless::store
