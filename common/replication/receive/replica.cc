#include "common/replication/receive/replica.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/base/status.h"
#include "common/replication/origin.h"
#include "common/replication/receive/binder.h"
#include "common/replication/seals.h"
#include "common/replication/upstream.h"
#include "common/store/catalog/prefetch.h"

namespace gapless::replication {
namespace {

constexpr size_t kPrefetchedRows = 16;

DimensionId HighestDimension(const codec::BlockHeader& header) {
  return static_cast<DimensionId>(std::bit_width(header.dimensions) - 1);
}

// Up to what time a restored part is as it was at the last shared revision. Each run's first write
// to a part leaves a mark in `changes`, so the two histories diverge at the first mark past
// `shared`.
Time IntactUntil(const IntervalMap<Revision>& changes, TimeRange extent, Revision shared) {
  const auto first =
      std::ranges::find_if(changes, [&](const auto& span) { return span.value > shared; });
  const Time until =
      first == changes.end() ? extent.before : std::min(first->range.after, extent.before);
  return until > extent.after && shared > Revision{0} ? until : kAllTime.after;
}

struct Announced {
  TimeRange extent;
  IntervalMap<Revision> changes;
};

absl::StatusOr<Announced> GetAnnounced(const v1::Announcement& announcement) {
  Announced announced;
  GAPLESS_ASSIGN_OR_RETURN(announced.extent, GetSpan(announcement.extent()));
  if (announcement.changes_size() > static_cast<int>(Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", Ledger::kMaxSpans, " changes"));
  }
  for (const v1::Change& change : announcement.changes()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(change.span()));
    announced.changes.Set(range, Revision{change.revision()});
  }
  return announced;
}

// Ends the gaps in `range` where all of `series` is deleted. Upstream may have dropped the part for
// that, and lost nothing.
void DismissDeleted(const store::ChildStore& child, const store::Part& part, DimensionMask series,
                    TimeRange range, Ledger& ledger) {
  IntervalMap<DimensionMask> deleted;
  for (const store::DeletedSeries& some : child.DeletedOf(part, range)) {
    deleted.Update(some.range.Intersect(range), [&](std::optional<DimensionMask> old) {
      return std::optional(old.value_or(0) | some.series);
    });
  }
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if (IsStandIn(part.dimensions()[i].labels)) series &= ~MaskOf(i);
  }
  for (const auto& [span, chosen] : deleted) {
    if ((series & ~chosen) == 0) ledger.Dismiss(span);
  }
}

// An old bundle may have brought the definition, so the next subscription asks for all of them.
ApplyResult UndefinedDimension(store::ChildStore& child) {
  EditUpstream(child).is_recalled = true;
  return ApplyResult::PeerFault("a sample is of a dimension that was never defined");
}

}  // namespace

Replica::Replica(store::ChildStore& child, ReplicaSink& sink, ReplicaPolicy policy,
                 const Peer& peer, ChannelCounters& counters, Reporter report)
    : child_(child),
      sink_(sink),
      policy_(policy),
      peer_(peer),
      counters_(counters),
      report_(std::move(report)),
      gate_(child, policy.max_series, counters) {}

Time Replica::ToldUntil() const {
  return std::max(completed_newest_, child_.replica().progress().announced_until);
}

Time Replica::FetchedUntil() const { return BeforeAllPending(child_, ToldUntil()); }

void Replica::SetUpstreamKnownUntil(Time time) {
  // A forwarder's copy answers no query.
  if (!policy_.keeps_samples || std::exchange(upstream_known_until_, time) == time) return;
  completed_newest_ = ToldUntil();
  const Time until = std::min(completed_newest_, time);
  if (until != child_.replica().progress().announced_until)
    child_.replica().EditProgress().announced_until = until;
}

Millis Replica::LostLength(const Ledger& ledger) const {
  Millis length{0};
  for (const auto& [range, reason] : ledger.absent()) {
    if (sink_.IsLoss(reason)) length += range.length();
  }
  return length;
}

void Replica::EditLedger(store::Part& part, TimeRange range,
                         absl::FunctionRef<void(Ledger&)> edit) {
  const Millis lost = LostLength(part.ledger());
  child_.EditLedger(part, range, edit);
  if (LostLength(part.ledger()) <= lost) return;
  counters_.NoteLoss(now_);
  report_({.is_fault = true,
           .message = "samples were lost at the source; ListGaps names them",
           .child = child_.name()});
}

void Replica::Resume(const v1::Resume& resume, Time now) {
  now_ = now;
  if (resume.has_shared_revision()) BeginRewind(resume);
  if (UpstreamOf(child_).store_id != peer_.store_id || UpstreamOf(child_).runs != peer_.runs) {
    EditUpstream(child_).store_id = peer_.store_id;
    EditUpstream(child_).runs = peer_.runs;
  }
  if (UpstreamOf(child_).is_rerouted) EditUpstream(child_).is_rerouted = false;
  if (UpstreamOf(child_).is_leftover != resume.is_leftover())
    EditUpstream(child_).is_leftover = resume.is_leftover();

  // The policy may have changed since these parts were announced.
  const Time skipped_until = std::max(sink_.Wanted(child_).highest(), SkippedByPolicy());
  AddChore([&](const store::Summary& parts) { return parts.pending_after < skipped_until; },
           [this](store::Part& part) {
             EditLedger(part, part.extent(),
                        [&](Ledger& ledger) { SkipUnwanted(part, ledger, kAllTime); });
           });
  ShowExpiredAboveFloor();
  RecheckPending();
  if (!UpstreamOf(child_).rewind) newest_ = ToldUntil();
  if (!policy_.marks_passes && child_.replica().progress().pass) {
    child_.replica().EditProgress().pass.reset();
  }
  resumed_pass_ = child_.replica().progress().pass;
}

// Records a loss that belongs to no known part. A loss too old to count here is recorded too, since
// it may matter to a parent above, or after a Resync.
void Replica::RecordNameless(TimeRange range, GapReason reason) {
  if (range.empty()) return;
  child_.AddNamelessLoss(range, reason);
  if (range.before > sink_.Wanted(child_).lowest()) counters_.NoteLoss(now_);
}

Time Replica::SkippedByPolicy() const {
  if (!policy_.backfill || !peer_.can_backfill) return kAllTime.before;
  return policy_.window == Millis(0) ? kAllTime.after : peer_.clock - policy_.window;
}

void Replica::SkipUnwanted(const store::Part& part, Ledger& ledger, TimeRange range) const {
  const auto give_up = [&](Time until, GapReason reason) {
    const TimeRange unwanted = range.Intersect({kAllTime.after, until});
    if (!unwanted.empty()) ledger.GiveUp(unwanted, reason);
  };
  const store::Floors floors = sink_.Wanted(child_);
  if (range.after < floors.highest()) give_up(floors.Of(part), GapReason::kTooOld);
  const Time until = SkippedByPolicy();
  give_up(until, until == kAllTime.before ? GapReason::kReplicationOff : GapReason::kOutsideWindow);
}

// A part may get a series that is kept longer than its others. What was too old for those is not
// for this one.
void Replica::WantForRetained(store::Part& part, DimensionMask old_series) {
  const store::Floors floors = sink_.Wanted(child_);
  if (old_series == 0 || floors.lowest() == floors.highest()) return;
  const TimeRange gained{floors.Of(part), floors.Of(part, old_series)};
  for (const auto& [range, reason] : part.ledger().absent().Within(gained)) {
    if (reason != GapReason::kExpired && reason != GapReason::kTooOld) continue;
    child_.NoteThinned(part, {old_series, range.before});
    EditLedger(part, range, [span = range](Ledger& ledger) { ledger.Refetch(span, {}); });
  }
}

void Replica::AddWant(store::Part& part, TimeRange range, Want want) {
  if (range.empty()) return;
  if (!child_.catalog().is_pending()) child_.replica().EditProgress().fetched_millis = 0;
  EditLedger(part, range, [&](Ledger& ledger) {
    ledger.Add(range, want);
    SkipUnwanted(part, ledger, range);
  });
  // Even if this store does not want it, a parent above must hear that there is something new.
  child_.Touch(part, range);
}

ApplyResult Replica::Apply(v1::Batch& batch, Time now, Instant arrived, Planner& planner,
                           BatchTotals& totals) {
  now_ = now;
  const Revision revision{batch.revision()};
  const Revision seen{batch.revision() + batch.ahead()};
  if (seen < revision || std::max({batch.complete_behind(), batch.priority_behind(),
                                   batch.pass().revision()}) > batch.revision()) {
    return ApplyResult::PeerFault("a batch has impossible revisions");
  }
  store::Progress& progress = child_.replica().EditProgress();
  progress.seen_revision = std::max(progress.seen_revision, seen);
  progress.heard_revision = std::max(
      progress.heard_revision, Revision{Raw(seen) - std::min(Raw(seen), batch.unchanged_for())});
  FollowOrigin(child_, peer_.run_id(), batch);
  if (batch.has_resume()) GAPLESS_RETURN_IF_ERROR(Work(now, planner));

  for (const v1::Announcement& announcement : batch.announcements()) {
    if (auto result = ApplyAnnouncement(announcement, revision, planner); !result.ok())
      return result;
  }
  if (!batch.frame().empty()) {
    if (auto result = ApplyFrame(batch.frame(), arrived, totals); !result.ok()) return result;
  }
  const double pending = child_.catalog().pending_millis();
  for (v1::Answer& answer : *batch.mutable_answers()) {
    if (auto result = ApplyAnswer(answer, revision, planner, totals); !result.ok()) return result;
  }
  if (const double fetched = pending - child_.catalog().pending_millis(); fetched > 0) {
    child_.replica().EditProgress().fetched_millis += fetched;
    totals.fetched_millis = fetched;
  }
  for (const v1::Absence& dropped : batch.dropped()) {
    const absl::StatusOr<TimeRange> range = GetSpan(dropped.span());
    if (!range.ok()) return ApplyResult::PeerFault(range.status());
    // The former way has told of those parts by name, or of their loss.
    const Time told_until = is_rerouting() ? ToldUntil() : kAllTime.after;
    RecordNameless(range->Intersect({told_until, kAllTime.before}),
                   ReasonFromSender(dropped.reason()));
    if (is_rerouting()) DoubtGaps(*range);
  }
  if (!batch.dropped().empty()) {
    RecheckPending();
    must_replan_ = true;
  }
  if (batch.has_seals()) {
    if (auto result = TakeSeals(child_, batch.seals()); !result.ok()) return result;
    progress.seals_revision =
        std::max(progress.seals_revision, std::min(Revision{batch.seals().revision()}, seen));
  }
  NoteProgress(batch);
  if (batch.has_complete_behind()) {
    BeginCompletion(Revision{batch.revision() - batch.complete_behind()}, revision);
  }
  return Work(now, planner);
}

ApplyResult Replica::Define(const v1::Announcement& announcement, TimeRange extent,
                            const IntervalMap<Revision>& changes, Revision revision) {
  const bool was_withholding = gate_.is_withholding();
  const auto result =
      gate_.Bind(PartId{announcement.part()}, announcement.definition(), extent, now_);
  if (absl::IsInvalidArgument(result.status())) return ApplyResult::PeerFault(result.status());
  GAPLESS_ASSIGN_OR_RETURN(const Bound bound, result);
  if (gate_.is_withholding() && !was_withholding) {
    report_(
        {.is_fault = true, .message = "new series wait at --max-series", .child = child_.name()});
  }
  if (bound.is_new && is_rerouting()) {
    Reroute(*bound.part, extent, announcement, revision);
  } else if (const auto rewind = UpstreamOf(child_).rewind; bound.is_new && rewind) {
    Rewind(*bound.part, IntactUntil(changes, extent, rewind->shared), *rewind);
    WantWhatCameBack(*bound.part, extent);
  } else if (bound.replaces_another) {
    // Upstream has dropped the part and begun it again.
    EditLedger(*bound.part, bound.part->extent(), [&](Ledger& ledger) {
      if (!bound.spoke_for_others)
        DismissDeleted(child_, *bound.part, bound.old_series, kAllTime, ledger);
    });
    Rewind(*bound.part, kAllTime.after, {revision, GapReason::kEvictedAtSource});
  }
  // A store without samples cannot tell which series are left empty, and goes by upstream.
  const auto is_stand_in = [](const std::string& packed) {
    return packed.starts_with(kErasedLabel);
  };
  if (bound.part != nullptr &&
      (policy_.keeps_samples ||
       std::ranges::any_of(announcement.definition().dimensions(), is_stand_in))) {
    EraseIfDeleted(child_, *bound.part, bound.part->binding().value().series);
  }
  if (!bound.has_grown) return {};
  WantForRetained(*bound.part, bound.old_series);
  if (!child_.replica().progress().withheld.empty()) {
    EditLedger(*bound.part, bound.part->extent(), [](Ledger& ledger) { ledger.WantWithheld(); });
  }
  return {};
}

ApplyResult Replica::ApplyAnnouncement(const v1::Announcement& announcement, Revision revision,
                                       Planner& planner) {
  const absl::StatusOr<Announced> announced = GetAnnounced(announcement);
  if (!announced.ok()) return ApplyResult::PeerFault(announced.status());
  const auto& [extent, changes] = *announced;

  const PartId remote_id{announcement.part()};
  if (announcement.has_definition()) {
    if (auto result = Define(announcement, extent, changes, revision); !result.ok()) return result;
  }
  GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.replica().FindByRemoteId(remote_id));
  if (part == nullptr) {
    if (!gate_.Withholds(remote_id)) return ApplyResult::NeedsDefinitions();
    gate_.NoteWithheld(nullptr, extent);
    return {};
  }

  AddWant(*part, extent.Intersect({part->known_until().value_or(extent.after), extent.before}), {});
  for (const auto& [range, changed] : changes.Within(extent)) {
    if (changed > part->known_revision()) AddWant(*part, range, {std::min(changed, revision)});
  }
  child_.replica().SetKnown(
      *part, part->known_until(),
      policy_.may_be_outdated ? std::max(revision, part->known_revision()) : revision);
  if (!extent.empty()) {
    child_.replica().AdvanceKnown(*part, extent.before);
    newest_ = std::max(newest_, extent.before);
  }
  planner.NoteAnnounced(*part, announcement.streaming());
  return {};
}

ApplyResult Replica::NoteStored(const absl::StatusOr<store::AppendResult>& result) {
  if (!result.ok()) return result.status();
  counters_.conflicts += result->conflicts.size();
  return {};
}

ApplyResult Replica::ApplyFrame(const std::string& frame, Instant arrived, BatchTotals& totals) {
  auto decoded = decoder_.Decode(frame);
  if (!decoded.ok()) return ApplyResult::PeerFault(decoded.status());
  std::vector<Sample>& rows = decoded->samples;
  totals.live_samples = rows.size();
  GAPLESS_RETURN_IF_ERROR(gate_.Filter(rows));
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<store::Part*> parts, FindBound(child_, rows));
  if (parts.size() < rows.size()) return ApplyResult::NeedsDefinitions();

  if (!std::ranges::all_of(parts, &store::Part::is_priority)) {
    store::Progress& progress = child_.replica().EditProgress();
    progress.rows_revision = progress.seen_revision;
  }
  const bool has_deletions = !child_.state().decisions.deletions.empty();
  bool crosses_parts = false;
  Time newest = newest_;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchedRows < rows.size()) store::Prefetch(*parts[i + kPrefetchedRows]);
    newest = std::max(newest, rows[i].point.time);
    SeriesRef& series = rows[i].series;
    if (!IsDefined(*parts[i], series.dimension)) return UndefinedDimension(child_);
    if (IsNumberedAlike(*parts[i]) && !has_deletions) {
      series.part = parts[i]->id();
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto local, LocalSeries(child_, *parts[i], series.dimension));
    if (!local) return ApplyResult::NeedsDefinitions();
    series = *local;
    crosses_parts |= series.part != parts[i]->id();
  }
  newest_ = newest;
  return NoteStored(
      sink_.PutLive(child_, {rows, decoded->payloads, parts, crosses_parts, arrived}));
}

ApplyResult Replica::ApplyBlock(store::Part& part, codec::Block block) {
  const DimensionId highest = HighestDimension(block.header);
  const bool is_whole = !gate_.Withholds({part.binding()->remote_id, highest});
  if (is_whole && !IsDefined(part, highest)) return UndefinedDimension(child_);
  if (is_whole && IsNumberedAlike(part) && !HasErased(child_, part, block.header.dimensions)) {
    return NoteStored(sink_.PutBlock(child_, part, std::move(block)));
  }
  const absl::StatusOr<Columns> columns = codec::DecodeBlock(block.bytes);
  if (!columns.ok()) return ApplyResult::PeerFault(columns.status());
  SampleList samples;
  for (const Column& column : *columns) {
    const DimensionId dimension = column.dimension;
    if (gate_.Withholds({part.binding()->remote_id, dimension})) continue;
    if (!IsDefined(part, dimension)) return UndefinedDimension(child_);
    GAPLESS_ASSIGN_OR_RETURN(const auto series, LocalSeries(child_, part, dimension));
    if (!series) return ApplyResult::NeedsDefinitions();
    samples.Add(*series, column);
  }
  return NoteStored(sink_.PutBackfill(child_, samples));
}

absl::StatusOr<IntervalMap<GapReason>> Replica::TakeAbsences(const v1::Answer& answer,
                                                             store::Part& part) {
  if (answer.absences_size() > static_cast<int>(8 * Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError("an answer has too many absences");
  }
  IntervalMap<GapReason> absences;
  for (const v1::Absence& absence : answer.absences()) {
    GAPLESS_ASSIGN_OR_RETURN(TimeRange range, GetSpan(absence.span()));
    // Some series lack the span. That is no gap as far as they would have expired here too.
    if (const DimensionMask series = absence.dimensions(); series != 0 && IsNumberedAlike(part)) {
      const Time expired_until = std::min(sink_.Wanted(child_).Of(part, series), range.before);
      if (expired_until > range.after) child_.NoteThinned(part, {series, expired_until});
      range.after = std::max(range.after, expired_until);
    }
    absences.Set(range, ReasonFromSender(absence.reason()));
  }
  return absences;
}

// The samples of such an answer are as good as any. But the ledger may stand for later ones too.
bool Replica::IsOutdated(const store::Part& part, Revision revision) const {
  const store::Progress& progress = child_.replica().progress();
  const Revision rows = part.is_priority() ? progress.seen_revision : progress.rows_revision;
  return policy_.may_be_outdated && revision < std::max(part.known_revision(), rows);
}

ApplyResult Replica::ApplyAnswer(v1::Answer& answer, Revision revision, Planner& planner,
                                 BatchTotals& totals) {
  const absl::StatusOr<TimeRange> span = GetSpan(answer.covered());
  if (!span.ok()) return ApplyResult::PeerFault(span.status());
  const TimeRange covered = *span;
  GAPLESS_ASSIGN_OR_RETURN(store::Part * bound,
                           child_.replica().FindByRemoteId(PartId{answer.part()}));
  if (bound == nullptr) return ApplyResult::NeedsDefinitions();
  store::Part& part = *bound;
  const auto absences = TakeAbsences(answer, part);
  if (!absences.ok()) return ApplyResult::PeerFault(absences.status());

  TimeRange withheld;
  for (std::string& bytes : *answer.mutable_blocks()) {
    const auto header = codec::ValidateBlock(bytes);
    if (!header.ok()) return ApplyResult::PeerFault(header.status());
    totals.answered_samples += header->samples;
    totals.answered_weight += header->weight();
    if (!covered.Contains(header->range) || totals.answered_weight > kMaxBatchSamples) {
      return ApplyResult::PeerFault("an answer's blocks are outside its range, or too many");
    }
    if (gate_.Withholds({part.binding()->remote_id, HighestDimension(*header)})) {
      withheld = withheld.Hull(header->range);
    }
    if (auto result = ApplyBlock(part, {*header, std::move(bytes)}); !result.ok()) return result;
  }

  if (IsOutdated(part, revision)) return {};
  if (answer.has_held()) {
    // This store may have lost or gained samples since it asked.
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own, FingerprintOfBound(child_, part, covered));
    if (own != GetFingerprint(answer.held())) {
      planner.NoteAnswered(part, covered, /*is_exhausted=*/false);
      return {};
    }
  }
  EditLedger(part, covered.Intersect(part.extent()),
             [&](Ledger& ledger) { ledger.Settle(covered, revision, *absences); });
  if (!withheld.empty()) gate_.NoteWithheld(&part, withheld);
  const bool is_exhausted = answer.rest() != v1::GAP_REASON_UNSPECIFIED;
  if (is_exhausted) {
    const TimeRange rest{covered.before, part.extent().before};
    EditLedger(part, rest, [&](Ledger& ledger) {
      if (!store::SpeaksForOtherParts(part))
        DismissDeleted(child_, part, part.all_dimensions(), rest, ledger);
      ledger.GiveUp(rest, ReasonFromSender(answer.rest()));
    });
  }
  planner.NoteAnswered(part, covered, is_exhausted);
  return {};
}

}  // namespace gapless::replication
