#include "common/store/repair/repair.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/base/status.h"
#include "common/store/format/load.h"
#include "common/store/format/records.h"
#include "common/store/repair/block_survey.h"
#include "common/store/samples/seal.h"

namespace gapless {
namespace {

std::string RepairsKey() { return StateKey{.kind = RecordKind::kRepairs}.Encode(); }

absl::StatusOr<Damage> TakeDamage(Tables& tables, WriteBuffer& buffer) {
  Damage damage{.footprints = DecodeFootprints(tables.footnote()).value_or(Footprints{})};
  const KeyRange range = StateKey::All(RecordKind::kDamage);
  const auto cursor = tables.NewCursor(Table::kState);
  for (cursor->Seek(range.begin); cursor->Valid() && cursor->key() < range.end; cursor->Next()) {
    if (!DecodeDamage(cursor->value(), damage).ok()) damage.DoubtEverything();
    buffer.Delete(Table::kState, std::string(cursor->key()));
  }
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  // The findings of an earlier salvage may be among what a later one lost.
  if (damage.Touches(range)) damage.DoubtEverything();
  std::ranges::move(tables.SkipBadBlocks(), std::back_inserter(damage.holes));
  return damage;
}

// The clock's record may be older than the others.
Revision LastRevision(const ChildStores& children, Revision last) {
  for (const auto& [name, child] : children) {
    for (const auto& [id, part] : child->catalog().parts()) {
      last = std::max({last, part->last_change(), part->sealed_revision});
    }
    for (const auto& span : child->state().dropped) last = std::max(last, span.value.revision);
  }
  return last;
}

// A parent takes the time before a new store's start for lost. This store is new in name only, and
// records its own losses.
void DateFromFirstSample(const ChildStores& children, StoreState& store_state) {
  Time& started = store_state.runs.front().started;
  for (const auto& [name, child] : children) {
    if (!child->extent().empty()) started = std::min(started, child->extent().first());
  }
  StageIdentity(store_state);
}

// A part whose deletion was lost may be back beside its successor.
void DropSuperseded(ChildStore& child) {
  std::set<std::pair<const Chart*, uint32_t>> numbers;
  std::set<std::pair<const Chart*, std::string_view>> series;
  std::vector<Part*> superseded;
  for (const auto& [id, part] : std::views::reverse(child.catalog().parts())) {
    bool is_unique = numbers.emplace(part->chart, part->number).second;
    for (const Dimension& dimension : part->dimensions) {
      is_unique &= series.emplace(part->chart, dimension.labels.packed()).second;
    }
    if (!is_unique) superseded.push_back(part);
  }
  for (Part* part : superseded) child.DropPart(*part, GapReason::kDamaged);
}

// Records the losses of one child.
class LossRecorder {
 public:
  LossRecorder(ChildStore& child, const Damage& damage, const LoadLosses& losses,
               Revision surviving_revision, bool may_write = true)
      : child_(child),
        damage_(damage),
        losses_(losses),
        surviving_revision_(surviving_revision),
        may_write_(may_write),
        is_replica_(child.state().upstream.has_value()),
        // A replica is told again of whatever came after its last row.
        last_write_(is_replica_ ? kAllTime.after : damage.last_write),
        extent_(child.extent()) {}

  TimeRange lost() const { return lost_; }

  absl::Status Run(BlockSurvey& survey) {
    for (const auto& [id, part] : child_.catalog().parts()) {
      Mend(*part, survey.parts[{child_.id(), id}]);
    }
    RecordNameless(losses_.nameless);
    RecordVanishedParts();
    if (losses_.log_whole_until) RecordLostLog(*losses_.log_whole_until);
    if (damage_.Touches(Table::kState)) Distrust(survey.next_part_ids[child_.id()]);

    // The log may name series that are gone, and whose numbers will be used again.
    BeginSealPass(child_);
    while (child_.log().pass) {
      GAPLESS_RETURN_IF_ERROR(ContinueSealPass(child_, kMaxBlockSamples));
    }
    return absl::OkStatus();
  }

  void MendBlocks(Part& part, const IntactBlocks& intact) {
    const IntervalMap<Revision> late = part.changed;
    if (may_write_ && !intact.hull.empty() && !part.sealed.Contains(intact.hull)) {
      part.sealed = part.sealed.Hull(intact.hull);
      child_.Touch(part, intact.hull);
    }
    if (may_write_ && std::exchange(part.sealed_samples, intact.samples) != intact.samples) {
      child_.SaveState(part);
    }
    for (const TimeRange range : intact.missing) LoseBlocks(part, range);
    for (const TimeRange range : intact.doubtful) {
      for (const auto& span : late.Within(range.Intersect(part.merged))) {
        LoseBlocks(part, span.range);
      }
      if (is_replica_ && may_write_) Recheck(part, range);
    }
  }

 private:
  void Mend(Part& part, const IntactBlocks& intact) {
    const IntervalMap<Revision> late = part.changed;
    const Time newest = part.extent.before;
    MendBlocks(part, intact);

    const auto whole = losses_.whole_until.find(part.id);
    if (whole == losses_.whole_until.end()) return;
    const Time after = whole->second > kAllTime.after ? whole->second : extent_.after;
    Lose(part, {after, std::max(newest, last_write_)});
    // Commits that were lost from the end left nothing of theirs in the part's state.
    if (!damage_.Touches(Table::kState)) return;
    for (const auto& span : late) {
      if (span.value > part.sealed_revision) Lose(part, span.range);
    }
    if (is_replica_) Recheck(part, part.extent);
  }

  // Empty if that is not known.
  TimeRange FormerExtent() const {
    const auto found = damage_.footprints.find(child_.name());
    return found == damage_.footprints.end() ? TimeRange{} : found->second.extent;
  }

  // A part that has lost both its records and its blocks leaves no trace.
  void RecordVanishedParts() {
    if (is_replica_ || !damage_.Touches(BlockKey::All(child_.id())) ||
        !damage_.Touches(Table::kState)) {
      return;
    }
    const TimeRange extent = FormerExtent();
    RecordNameless(extent.empty() ? TimeRange{kAllTime.after, last_write_} : extent);
  }

  // The missing records may have written into the past, and to parts that were born in them.
  void RecordLostLog(Revision whole_until) {
    const auto found = damage_.footprints.find(child_.name());
    // The footprint is not synced. Only commits that it knows of can be missed from the end.
    if (found == damage_.footprints.end() || damage_.Touches(Table::kState)) {
      Time after = kAllTime.after;
      for (const auto& [id, until] : losses_.whole_until) after = std::max(after, until);
      if (after == kAllTime.after) after = FormerExtent().before;
      RecordNameless({after, last_write_});
    }
    if (found == damage_.footprints.end()) return;
    const Footprint& footprint = found->second;
    if (!damage_.Touches(Table::kState)) {
      whole_until = surviving_revision_;
    } else if (!damage_.lost_last_commits) {
      whole_until = std::max(whole_until, footprint.sealed_revision);
    }
    for (const auto& [range, revision] : footprint.writes) {
      if (revision > whole_until) RecordNameless(range);
    }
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
    if (may_write_ &&
        (is_replica_ || damage_.Touches(Table::kState) || damage_.lost_last_commits)) {
      return Lose(part, range);
    }
    lost_ = lost_.Hull(range);
    Ledger ledger = part.ledger();
    ledger.MarkAbsent(range, GapReason::kDamaged);
    if (!may_write_) return part.set_ledger(std::move(ledger));
    child_.SetLedger(part, std::move(ledger));
    child_.store_state().Advance();
  }

  void Recheck(Part& part, TimeRange range) {
    child_.EditLedger(part, range, [&](Ledger& ledger) { ledger.Add(range, {.recheck = true}); });
  }

  void RecordNameless(TimeRange range) {
    if (range.empty()) return;
    lost_ = lost_.Hull(range);
    child_.AddDroppedAtSource(range, GapReason::kDamaged);
  }

  // Then only the source can tell what a replica lacks, since its log knows of no gaps.
  bool MayHaveLostItsLedger(const Part& part) const {
    const auto is_in_hole = [&](RecordKind kind, uint64_t number) {
      return damage_.Touches(
          KeyRange::Only(Table::kState, StateKey{kind, child_.id(), number}.Encode()));
    };
    return is_in_hole(RecordKind::kPartState, Raw(part.id)) || is_in_hole(RecordKind::kChild, 0) ||
           is_in_hole(RecordKind::kProgress, 0);
  }

  void ForgetSource(Part& part) {
    part.known_until.reset();
    part.known_revision = {};
    Ledger ledger = part.ledger();
    ledger.ForgetRevisions();
    child_.SetLedger(part, std::move(ledger));
  }

  // Any record may be older than the others, so both peers start from the first revision.
  void Distrust(PartId next_part_id) {
    ChildState& state = child_.EditState();
    state.next_part_id = std::max(state.next_part_id, next_part_id);
    for (const auto& [id, part] : child_.catalog().parts()) {
      state.next_part_id = std::max(state.next_part_id, PartId{Raw(id) + 1});
      child_.catalog().SetBinding(*part, std::nullopt);
      if (MayHaveLostItsLedger(*part)) ForgetSource(*part);
      child_.SaveState(*part);
    }
    for (auto& [name, subscriber] : state.subscribers) subscriber = {};
    child_.EditProgress().complete_revision = {};
    child_.EditProgress().announced_until = {};
  }

  ChildStore& child_;
  const Damage& damage_;
  const LoadLosses& losses_;
  const Revision surviving_revision_;
  const bool may_write_;
  const bool is_replica_;
  const Time last_write_;
  const TimeRange extent_;
  TimeRange lost_;
};

std::string Describe(const absl::Status& cause, const Damage& damage, TimeRange lost) {
  std::string text = cause.ok() ? "a data file was damaged" : MessageOf(cause);
  if (damage.lost_last_commits) text += "; the last writes may be lost";
  if (damage.Touches(Table::kState)) text += "; the catalog was rebuilt under a new store id";
  if (lost.empty()) return text + "; no span had to be marked as damaged";
  return absl::StrCat(text, "; spans between ", FormatTime(lost.first()), " and ",
                      FormatTime(lost.before), " are marked as damaged");
}

}  // namespace

absl::StatusOr<bool> AwaitsRepair(Tables& tables) {
  const KeyRange range = StateKey::All(RecordKind::kDamage);
  const auto cursor = tables.NewCursor(Table::kState);
  cursor->Seek(range.begin);
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  return cursor->Valid() && cursor->key() < range.end;
}

absl::StatusOr<Repairs> ReadRepairs(WriteBuffer& buffer) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, buffer.Get(Table::kState, RepairsKey()));
  return DecodeRepairs(record.value_or(""));
}

absl::Status Repair(Tables& tables, const absl::Status& cause,
                    const std::function<void(StoreState&)>& stage_run) {
  StoreState store_state(tables);
  WriteBuffer& buffer = store_state.buffer;
  GAPLESS_ASSIGN_OR_RETURN(Damage damage, TakeDamage(tables, buffer));
  GAPLESS_ASSIGN_OR_RETURN(PartialLoad loaded, LoadPartially(tables, store_state, damage));
  damage.last_write = std::max(damage.last_write, store_state.retention_time);
  const Revision surviving_revision = LastRevision(loaded.children, store_state.revision);
  store_state.revision = surviving_revision;
  // Peers may have seen revisions and part ids that are about to be used again.
  if (damage.Touches(Table::kState)) store_state.runs.clear();
  stage_run(store_state);
  if (store_state.runs.size() == 1) DateFromFirstSample(loaded.children, store_state);

  for (const auto& [name, child] : loaded.children) DropSuperseded(*child);
  GAPLESS_ASSIGN_OR_RETURN(BlockSurvey survey, SurveyBlocks(tables, buffer, loaded, damage));
  TimeRange lost;
  for (const auto& [name, child] : loaded.children) {
    LossRecorder recorder(*child, damage, loaded.losses[child->id()], surviving_revision);
    GAPLESS_RETURN_IF_ERROR(recorder.Run(survey));
    lost = lost.Hull(recorder.lost());
    child->EditState();
    child->Save();
  }

  const uint64_t count = ReadRepairs(buffer).value_or(Repairs{}).count + 1;
  buffer.Put(Table::kState, RepairsKey(), EncodeRepairs({count, Describe(cause, damage, lost)}));
  StageCounters(store_state);
  GAPLESS_RETURN_IF_ERROR(buffer.Commit());
  tables.NoteHolesRecorded();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Repairs>> RepairHoles(Tables& tables, StoreState& store_state,
                                                   const ChildStores& children, bool may_write) {
  WriteBuffer scratch(tables);
  WriteBuffer& buffer = may_write ? store_state.buffer : scratch;
  Damage damage;
  absl::StatusOr<BlockSurvey> survey;
  // The survey may meet the bad blocks of another file.
  do {
    damage.holes = tables.SkipBadBlocks();
    if (damage.holes.empty()) return std::nullopt;
    survey = SurveyHoles(tables, buffer, children, damage);
  } while (absl::IsDataLoss(survey.status()) &&
           tables.Diagnose(survey.status()) == Diagnosis::kBadBlocks);
  GAPLESS_RETURN_IF_ERROR(survey.status());

  TimeRange lost;
  const LoadLosses none;
  for (const auto& [name, child] : children) {
    LossRecorder recorder(*child, damage, none, store_state.revision, may_write);
    for (auto it = survey->parts.lower_bound({child->id(), PartId{}});
         it != survey->parts.end() && it->first.first == child->id(); ++it) {
      recorder.MendBlocks(*child->catalog().Find(it->first.second), it->second);
    }
    lost = lost.Hull(recorder.lost());
    child->Replan();
    // Only the end of a pass of announcements shows that the source no longer has a part.
    const auto is_unbound = [](const Part* part) { return !part->binding; };
    if (may_write && child->state().upstream && !recorder.lost().empty() &&
        std::ranges::any_of(child->pending_parts(), is_unbound)) {
      ++child->EditState().upstream->recalls;
    }
  }
  Repairs repairs{ReadRepairs(buffer).value_or(Repairs{}).count + 1,
                  Describe(absl::DataLossError("an unreadable block was set aside"), damage, lost)};
  buffer.Put(Table::kState, RepairsKey(), EncodeRepairs(repairs));
  return repairs;
}

}  // namespace gapless
