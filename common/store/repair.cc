#include "common/store/repair.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/model/status.h"
#include "common/store/block_survey.h"
#include "common/store/load.h"
#include "common/store/records.h"
#include "common/store/seal.h"

namespace gapless {
namespace {

std::string RepairsKey() { return StateKey{.kind = RecordKind::kRepairs}.Encode(); }

absl::StatusOr<Damage> TakeDamage(KeyValue& tables, Staging& staging) {
  Damage damage{.footprints = DecodeFootprints(tables.footnote()).value_or(Footprints{})};
  const KeyRange range = StateKey::All(RecordKind::kDamage);
  const auto cursor = tables.NewCursor(Table::kState);
  for (cursor->Seek(range.begin); cursor->Valid() && cursor->key() < range.end; cursor->Next()) {
    if (!DecodeDamage(cursor->value(), damage).ok()) damage.DoubtEverything();
    staging.Delete(Table::kState, std::string(cursor->key()));
  }
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  // The findings of an earlier salvage may be among what a later one lost.
  if (damage.Touches(range)) damage.DoubtEverything();
  std::ranges::move(tables.SkipBadBlocks(), std::back_inserter(damage.holes));
  return damage;
}

// The clock's record may be older than the others.
Revision LastRevision(const Sources& sources, Revision last) {
  for (const auto& [name, source] : sources) {
    for (const auto& [id, chart] : source->catalog().charts()) {
      last = std::max({last, chart->last_change(), chart->sealed_revision});
    }
    for (const auto& span : source->state().dropped) last = std::max(last, span.value.revision);
  }
  return last;
}

// A parent takes the time before a new store's start for lost. This store is new in name only, and
// records its own losses.
void DateFromFirstSample(const Sources& sources, Journal& journal) {
  Time& started = journal.runs.front().started;
  for (const auto& [name, source] : sources) {
    if (!source->extent().empty()) started = std::min(started, source->extent().first());
  }
  StageIdentity(journal);
}

// A chart whose deletion was lost may be back beside its successor.
void DropSuperseded(Source& source) {
  std::set<std::pair<const Family*, uint32_t>> parts;
  std::set<std::pair<const Family*, std::string_view>> series;
  std::vector<Chart*> superseded;
  for (const auto& [id, chart] : std::views::reverse(source.catalog().charts())) {
    bool is_unique = parts.emplace(chart->family, chart->part).second;
    for (const Dimension& dimension : chart->dimensions) {
      is_unique &= series.emplace(chart->family, dimension.labels.packed()).second;
    }
    if (!is_unique) superseded.push_back(chart);
  }
  for (Chart* chart : superseded) source.DropChart(*chart, GapReason::kDamaged);
}

// Records the losses of one child.
class Mender {
 public:
  Mender(Source& source, const Damage& damage, const Casualties& casualties,
         Revision surviving_revision, bool may_write = true)
      : source_(source),
        damage_(damage),
        casualties_(casualties),
        surviving_revision_(surviving_revision),
        may_write_(may_write),
        is_replica_(source.state().upstream.has_value()),
        // A replica is told again of whatever came after its last row.
        last_write_(is_replica_ ? kAllTime.after : damage.last_write),
        extent_(source.extent()) {}

  TimeRange lost() const { return lost_; }

  absl::Status Run(BlockSurvey& survey) {
    for (const auto& [id, chart] : source_.catalog().charts()) {
      Mend(*chart, survey.charts[{source_.id(), id}]);
    }
    RecordNameless(casualties_.nameless);
    RecordVanishedCharts();
    if (casualties_.log_whole_until) RecordLostLog(*casualties_.log_whole_until);
    if (damage_.Touches(Table::kState)) Distrust(survey.next_chart_ids[source_.id()]);

    // The log may name series that are gone, and whose numbers will be used again.
    BeginSealPass(source_);
    while (source_.log().pass) {
      GAPLESS_RETURN_IF_ERROR(ContinueSealPass(source_, kMaxBlockSamples));
    }
    return absl::OkStatus();
  }

  void MendBlocks(Chart& chart, const Survivors& survivors) {
    const IntervalMap<Revision> late = chart.changed;
    if (may_write_ && !survivors.hull.empty() && !chart.sealed.Contains(survivors.hull)) {
      chart.sealed = chart.sealed.Hull(survivors.hull);
      source_.Touch(chart, survivors.hull);
    }
    if (may_write_ && std::exchange(chart.sealed_samples, survivors.samples) != survivors.samples) {
      source_.SaveState(chart);
    }
    for (const TimeRange range : survivors.missing) LoseBlocks(chart, range);
    for (const TimeRange range : survivors.doubtful) {
      for (const auto& span : late.Within(range.Intersect(chart.merged))) {
        LoseBlocks(chart, span.range);
      }
      if (is_replica_ && may_write_) Recheck(chart, range);
    }
  }

 private:
  void Mend(Chart& chart, const Survivors& survivors) {
    const IntervalMap<Revision> late = chart.changed;
    const Time newest = chart.extent.before;
    MendBlocks(chart, survivors);

    const auto whole = casualties_.whole_until.find(chart.id);
    if (whole == casualties_.whole_until.end()) return;
    const Time after = whole->second > kAllTime.after ? whole->second : extent_.after;
    Lose(chart, {after, std::max(newest, last_write_)});
    // Commits that were lost from the end left nothing of theirs in the chart's state.
    if (!damage_.Touches(Table::kState)) return;
    for (const auto& span : late) {
      if (span.value > chart.sealed_revision) Lose(chart, span.range);
    }
    if (is_replica_) Recheck(chart, chart.extent);
  }

  // Empty if that is not known.
  TimeRange FormerExtent() const {
    const auto found = damage_.footprints.find(source_.name());
    return found == damage_.footprints.end() ? TimeRange{} : found->second.extent;
  }

  // A chart that has lost both its records and its blocks leaves no trace.
  void RecordVanishedCharts() {
    if (is_replica_ || !damage_.Touches(BlockKey::All(source_.id())) ||
        !damage_.Touches(Table::kState)) {
      return;
    }
    const TimeRange extent = FormerExtent();
    RecordNameless(extent.empty() ? TimeRange{kAllTime.after, last_write_} : extent);
  }

  // The missing records may have written into the past, and to charts that were born in them.
  void RecordLostLog(Revision whole_until) {
    const auto found = damage_.footprints.find(source_.name());
    // The footprint is not synced. Only commits that it knows of can be missed from the end.
    if (found == damage_.footprints.end() || damage_.Touches(Table::kState)) {
      Time after = kAllTime.after;
      for (const auto& [id, until] : casualties_.whole_until) after = std::max(after, until);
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

  void Lose(Chart& chart, TimeRange range) {
    if (range.empty()) return;
    lost_ = lost_.Hull(range);
    source_.EditLedger(chart, range, [&](Ledger& ledger) {
      ledger.MarkAbsent(range, GapReason::kDamaged);
      if (is_replica_) ledger.Add(range, {});
    });
  }

  // As with an eviction, a parent that has the span need not hear of it, and any other will ask.
  void LoseBlocks(Chart& chart, TimeRange range) {
    if (may_write_ &&
        (is_replica_ || damage_.Touches(Table::kState) || damage_.lost_last_commits)) {
      return Lose(chart, range);
    }
    lost_ = lost_.Hull(range);
    Ledger ledger = chart.ledger();
    ledger.MarkAbsent(range, GapReason::kDamaged);
    if (!may_write_) return chart.set_ledger(std::move(ledger));
    source_.SetLedger(chart, std::move(ledger));
    source_.journal().Advance();
  }

  void Recheck(Chart& chart, TimeRange range) {
    source_.EditLedger(chart, range, [&](Ledger& ledger) { ledger.Add(range, {.recheck = true}); });
  }

  void RecordNameless(TimeRange range) {
    if (range.empty()) return;
    lost_ = lost_.Hull(range);
    source_.AddDroppedAtSource(range, GapReason::kDamaged);
  }

  // Then only the source can tell what a replica lacks, since its log knows of no gaps.
  bool MayHaveLostItsLedger(const Chart& chart) const {
    const auto is_in_hole = [&](RecordKind kind, uint64_t number) {
      return damage_.Touches(
          KeyRange::Only(Table::kState, StateKey{kind, source_.id(), number}.Encode()));
    };
    return is_in_hole(RecordKind::kChartState, Raw(chart.id)) ||
           is_in_hole(RecordKind::kSource, 0) || is_in_hole(RecordKind::kProgress, 0);
  }

  void ForgetSource(Chart& chart) {
    chart.known_until.reset();
    chart.known_revision = {};
    Ledger ledger = chart.ledger();
    ledger.ForgetRevisions();
    source_.SetLedger(chart, std::move(ledger));
  }

  // Any record may be older than the others, so both peers start from the first revision.
  void Distrust(ChartId next_chart_id) {
    SourceState& state = source_.EditState();
    state.next_chart_id = std::max(state.next_chart_id, next_chart_id);
    for (const auto& [id, chart] : source_.catalog().charts()) {
      state.next_chart_id = std::max(state.next_chart_id, ChartId{Raw(id) + 1});
      source_.catalog().SetBinding(*chart, std::nullopt);
      if (MayHaveLostItsLedger(*chart)) ForgetSource(*chart);
      source_.SaveState(*chart);
    }
    for (auto& [name, reader] : state.readers) reader = {};
    source_.EditProgress().complete_revision = {};
    source_.EditProgress().announced_until = {};
  }

  Source& source_;
  const Damage& damage_;
  const Casualties& casualties_;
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

absl::StatusOr<bool> AwaitsRepair(KeyValue& tables) {
  const KeyRange range = StateKey::All(RecordKind::kDamage);
  const auto cursor = tables.NewCursor(Table::kState);
  cursor->Seek(range.begin);
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  return cursor->Valid() && cursor->key() < range.end;
}

absl::StatusOr<Repairs> ReadRepairs(Staging& staging) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, staging.Get(Table::kState, RepairsKey()));
  return DecodeRepairs(record.value_or(""));
}

absl::Status Repair(KeyValue& tables, const absl::Status& cause,
                    const std::function<void(Journal&)>& stage_run) {
  Journal journal(tables);
  Staging& staging = journal.staging;
  GAPLESS_ASSIGN_OR_RETURN(Damage damage, TakeDamage(tables, staging));
  GAPLESS_ASSIGN_OR_RETURN(Wreck wreck, LoadWreck(tables, journal, damage));
  damage.last_write = std::max(damage.last_write, journal.retention_time);
  const Revision surviving_revision = LastRevision(wreck.sources, journal.revision);
  journal.revision = surviving_revision;
  // Peers may have seen revisions and chart ids that are about to be used again.
  if (damage.Touches(Table::kState)) journal.runs.clear();
  stage_run(journal);
  if (journal.runs.size() == 1) DateFromFirstSample(wreck.sources, journal);

  for (const auto& [name, source] : wreck.sources) DropSuperseded(*source);
  GAPLESS_ASSIGN_OR_RETURN(BlockSurvey survey, SurveyBlocks(tables, staging, wreck, damage));
  TimeRange lost;
  for (const auto& [name, source] : wreck.sources) {
    Mender mender(*source, damage, wreck.casualties[source->id()], surviving_revision);
    GAPLESS_RETURN_IF_ERROR(mender.Run(survey));
    lost = lost.Hull(mender.lost());
    source->EditState();
    source->Save();
  }

  const uint64_t count = ReadRepairs(staging).value_or(Repairs{}).count + 1;
  staging.Put(Table::kState, RepairsKey(), EncodeRepairs({count, Describe(cause, damage, lost)}));
  StageClock(journal);
  GAPLESS_RETURN_IF_ERROR(staging.Commit());
  tables.NoteHolesRecorded();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Repairs>> RepairHoles(KeyValue& tables, Journal& journal,
                                                   const Sources& sources, bool may_write) {
  Staging scratch(tables);
  Staging& staging = may_write ? journal.staging : scratch;
  Damage damage;
  absl::StatusOr<BlockSurvey> survey;
  // The survey may meet the bad blocks of another file.
  do {
    damage.holes = tables.SkipBadBlocks();
    if (damage.holes.empty()) return std::nullopt;
    survey = SurveyHoles(tables, staging, sources, damage);
  } while (absl::IsDataLoss(survey.status()) &&
           tables.Diagnose(survey.status()) == Diagnosis::kBadBlocks);
  GAPLESS_RETURN_IF_ERROR(survey.status());

  TimeRange lost;
  const Casualties none;
  for (const auto& [name, source] : sources) {
    Mender mender(*source, damage, none, journal.revision, may_write);
    for (auto it = survey->charts.lower_bound({source->id(), ChartId{}});
         it != survey->charts.end() && it->first.first == source->id(); ++it) {
      mender.MendBlocks(*source->catalog().Find(it->first.second), it->second);
    }
    lost = lost.Hull(mender.lost());
    source->Replan();
    // Only the end of a pass of announcements shows that the source no longer has a chart.
    const auto is_unbound = [](const Chart* chart) { return !chart->binding; };
    if (may_write && source->state().upstream && !mender.lost().empty() &&
        std::ranges::any_of(source->pending_charts(), is_unbound)) {
      ++source->EditState().upstream->recalls;
    }
  }
  Repairs repairs{ReadRepairs(staging).value_or(Repairs{}).count + 1,
                  Describe(absl::DataLossError("an unreadable block was set aside"), damage, lost)};
  staging.Put(Table::kState, RepairsKey(), EncodeRepairs(repairs));
  return repairs;
}

}  // namespace gapless
