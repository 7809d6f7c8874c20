#include "common/replication/receive/replica.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/replication/receive/duplicates.h"
#include "common/store/catalog/prefetch.h"
#include "common/store/samples/evict.h"

namespace gapless {
namespace {

constexpr size_t kPrefetchedRows = 16;

// A reason from a later release still stands for a loss.
GapReason ReasonFromSender(v1::GapReason reason) {
  return SeenFromReceiver(GapReasonFrom(reason).value_or(GapReason::kDamaged));
}

DimensionId HighestDimension(const BlockHeader& header) {
  return static_cast<DimensionId>(std::bit_width(header.dimensions) - 1);
}

GapReason CauseOfRewind(const Upstream& upstream, const Peer& peer) {
  if (upstream.store_id == peer.store_id) return GapReason::kSourceRestored;
  return upstream.is_rerouted ? GapReason::kSourceChanged : GapReason::kSourceWiped;
}

// How far a restored part is as it was at the last shared revision.
Time IntactUntil(const IntervalMap<Revision>& changes, TimeRange extent, Revision shared) {
  const auto first =
      std::ranges::find_if(changes, [&](const auto& span) { return span.value > shared; });
  const Time until =
      first == changes.end() ? extent.before : std::min(first->range.after, extent.before);
  return until > extent.after && shared > Revision{0} ? until : kAllTime.after;
}

}  // namespace

Replica::Replica(const Session& session, ChildStore& child, ChannelCounters& counters)
    : session_(session), child_(child), counters_(counters), gate_(session, child, counters) {}

bool Replica::IsLoss(GapReason reason) const {
  // Retention waits for a destination, so what has expired is from before its time.
  if (session_.config().destination != nullptr && reason == GapReason::kExpiredAtSource)
    return false;
  return StateOf(reason) == GapState::kLost;
}

Millis Replica::LostLength(const Ledger& ledger) const {
  Millis length{0};
  for (const auto& [range, reason] : ledger.absent()) {
    if (IsLoss(reason)) length += range.length();
  }
  return length;
}

template <typename Edit>
void Replica::EditLedger(Part& part, TimeRange range, Edit edit) {
  const Millis lost = LostLength(part.ledger());
  child_.EditLedger(part, range, edit);
  if (LostLength(part.ledger()) <= lost) return;
  counters_.NoteLoss(session_);
  session_.Report(true, "samples were lost at the source; ListGaps names them", child_.name());
}

void Replica::Resume(const v1::Resume& resume) {
  const Peer& peer = session_.peer();
  if (resume.has_shared_revision()) {
    Upstream& upstream = EditUpstream(child_);
    const RewindPoint rewind{Revision{resume.shared_revision()}, CauseOfRewind(upstream, peer)};
    if (!upstream.rewind || rewind.shared < upstream.rewind->shared ||
        upstream.rewind->reason == GapReason::kSourceChanged) {
      upstream.rewind = {std::min(rewind.shared, upstream.rewind.value_or(rewind).shared),
                         rewind.reason};
    }
    if (rewind.reason == GapReason::kSourceChanged) {
      session_.Report(false, "the child comes by another way, and is fetched again", child_.name());
    } else if (upstream.is_leftover && rewind.reason == GapReason::kSourceRestored) {
      session_.Report(false, "the child takes over from a renamed copy of its disk", child_.name());
    } else {
      session_.Report(true, "the source has lost data that it once had", child_.name(),
                      Explain(rewind.reason));
      // A parent in between lists this span itself, and passes it on.
      if (upstream.path.size() == 1) RecordUnheard(resume, rewind.reason);
      if (upstream.path.size() == 1 && rewind.reason == GapReason::kSourceRestored) {
        NoteAbandonedRuns(child_, peer.runs, rewind.shared);
      }
    }
    Progress& progress = child_.EditProgress();
    progress.complete_revision = std::min(progress.complete_revision, rewind.shared);
    progress.seen_revision = rewind.shared;
    if (rewind.reason != GapReason::kSourceChanged)
      RecordNameless(progress.withheld, rewind.reason);
    for (const auto& [id, part] : child_.catalog().parts()) {
      if (!part->binding) continue;
      child_.catalog().SetBinding(*part, std::nullopt);
      child_.SaveState(*part);
    }
  }
  if (UpstreamOf(child_).store_id != peer.store_id || UpstreamOf(child_).runs != peer.runs) {
    EditUpstream(child_).store_id = peer.store_id;
    EditUpstream(child_).runs = peer.runs;
  }
  if (UpstreamOf(child_).is_rerouted) EditUpstream(child_).is_rerouted = false;
  if (UpstreamOf(child_).is_leftover != resume.is_leftover())
    EditUpstream(child_).is_leftover = resume.is_leftover();

  // The flags may have changed since these were announced.
  for (Part* part : child_.PendingParts()) {
    EditLedger(*part, part->extent, [&](Ledger& ledger) { SkipUnwanted(ledger, kAllTime); });
  }
  ShowExpiredAboveFloor();
  RecheckPending();
  if (!UpstreamOf(child_).rewind) newest_ = child_.progress().announced_until;
}

// The child may have gone on collecting between the last sample heard of and the loss of its data.
// Nothing tells which parts had samples then, or whether any had.
void Replica::RecordUnheard(const v1::Resume& resume, GapReason reason) {
  const TimeRange unheard{child_.extent().before, resume.has_resumed_at()
                                                      ? ClampedTime(resume.resumed_at())
                                                      : session_.peer().clock};
  if (!child_.extent().empty()) RecordNameless(unheard, reason);
}

// What is too old to count here may still matter to a parent above, or after a Resync.
void Replica::RecordNameless(TimeRange range, GapReason reason) {
  if (range.empty()) return;
  child_.AddDroppedAtSource(range, reason);
  if (range.before > Floor()) counters_.NoteLoss(session_);
}

// An expired span is no gap only for as long as --retention would remove it.
void Replica::ShowExpiredAboveFloor() {
  const ReplicationConfig& config = session_.config();
  const TimeRange kept{config.destination != nullptr
                           ? Floor()
                           : FloorOf(child_, config.past_retention.value_or(config.retention)),
                       kAllTime.before};
  for (const auto& [id, part] : child_.catalog().parts()) {
    if (!part->ledger().absent().Overlaps(kept)) continue;
    Ledger ledger = part->ledger();
    ledger.Unexpire(kept);
    if (ledger != part->ledger()) child_.SetLedger(*part, std::move(ledger));
  }
}

void Replica::RecheckPending() {
  for (Part* part : child_.PendingParts()) {
    Ledger ledger = part->ledger();
    ledger.RecheckPending();
    if (ledger != part->ledger()) child_.SetLedger(*part, std::move(ledger));
  }
}

Time Replica::Floor() const {
  // A destination gets all that the sender has kept for it, however old that is by now.
  if (session_.config().destination != nullptr) return kAllTime.after;
  return FloorOf(child_, session_.config().retention);
}

void Replica::SkipUnwanted(Ledger& ledger, TimeRange range) const {
  const ReplicationConfig& config = session_.config();
  const auto give_up = [&](Time until, GapReason reason) {
    ledger.GiveUp(range.Intersect({kAllTime.after, until}), reason);
  };
  give_up(Floor(), GapReason::kTooOld);
  if (!config.backfill || !session_.peer().can_backfill) {
    give_up(kAllTime.before, GapReason::kReplicationOff);
  } else if (config.window != Millis(0)) {
    give_up(session_.peer().clock - config.window, GapReason::kOutsideWindow);
  }
}

void Replica::AddWant(Part& part, TimeRange range, Want want) {
  if (range.empty()) return;
  if (child_.pending_parts().empty()) child_.EditProgress().fetched_millis = 0;
  EditLedger(part, range, [&](Ledger& ledger) {
    ledger.Add(range, want);
    SkipUnwanted(ledger, range);
  });
  // Even if this store does not want it, a parent above must hear that there is something new.
  child_.Touch(part, range);
}

void Replica::Rewind(Part& part, Time intact_until, RewindPoint rewind) {
  EditLedger(part, part.extent, [&](Ledger& ledger) {
    ledger.Rewind({rewind.shared,
                   {std::max(intact_until, part.extent.after), part.extent.before},
                   part.known_revision > rewind.shared,
                   rewind.reason});
    SkipUnwanted(ledger, kAllTime);
  });
  part.known_until = std::min(part.known_until, {intact_until});
  part.known_revision = std::min(part.known_revision, rewind.shared);
  child_.SaveState(part);
}

// A restore brings back, with its old revisions, what the source had removed before telling of it.
void Replica::WantWhatCameBack(Part& part, TimeRange extent) {
  const TimeRange intact =
      extent.Intersect({kAllTime.after, part.known_until.value_or(kAllTime.after)});
  AddWant(part, intact.Intersect({Floor(), part.extent.after}), {});
  for (const auto& span : child_.state().dropped.Within(intact)) AddWant(part, span.range, {});
}

void Replica::NoteNewest(Part& part, Time time) {
  part.known_until = std::max(part.known_until, {time});
  newest_ = std::max(newest_, time);
}

absl::StatusOr<Part*> Replica::ApplyAnnouncement(const v1::Announcement& announcement,
                                                 Revision revision) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange extent, GetSpan(announcement.extent()));
  if (announcement.changes_size() > static_cast<int>(Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", Ledger::kMaxSpans, " changes"));
  }
  IntervalMap<Revision> changes;
  for (const v1::Change& change : announcement.changes()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(change.span()));
    changes.Set(range, Revision{change.revision()});
  }

  const PartId remote_id{announcement.part()};
  if (announcement.has_definition()) {
    GAPLESS_ASSIGN_OR_RETURN(const Bound bound,
                             gate_.Bind(remote_id, announcement.definition(), extent));
    if (const auto rewind = UpstreamOf(child_).rewind; bound.is_new && rewind) {
      Rewind(*bound.part, IntactUntil(changes, extent, rewind->shared), *rewind);
      WantWhatCameBack(*bound.part, extent);
    } else if (bound.replaces_another) {
      // The source has dropped the part and begun it again.
      Rewind(*bound.part, kAllTime.after, {revision, GapReason::kEvictedAtSource});
    }
    if (bound.has_grown && !child_.progress().withheld.empty()) {
      EditLedger(*bound.part, bound.part->extent, [](Ledger& ledger) { ledger.WantWithheld(); });
    }
  }
  if (gate_.Withholds(remote_id) && child_.catalog().FindByRemoteId(remote_id) == nullptr) {
    gate_.NoteWithheld(nullptr, extent);
    return nullptr;
  }
  GAPLESS_ASSIGN_OR_RETURN(Part * part, FindBound(child_, remote_id));

  AddWant(*part, extent.Intersect({part->known_until.value_or(extent.after), extent.before}), {});
  for (const auto& [range, changed] : changes.Within(extent)) {
    if (changed > part->known_revision) AddWant(*part, range, {std::min(changed, revision)});
  }
  if (!extent.empty()) NoteNewest(*part, extent.before);
  part->known_revision = revision;
  child_.SaveState(*part);
  return part;
}

absl::Status Replica::ApplyRows(std::vector<Sample> rows, Instant now) {
  gate_.Filter(rows);
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Part*> parts, FindBound(child_, rows));
  bool crosses_parts = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchedRows < rows.size()) Prefetch(*parts[i + kPrefetchedRows]);
    SeriesRef& series = rows[i].series;
    if (IsNumberedAlike(*parts[i], series.dimension)) {
      series.part = parts[i]->id;
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(series, LocalSeries(child_, *parts[i], series.dimension));
    crosses_parts |= series.part != parts[i]->id;
  }

  if (session_.config().destination != nullptr) return PassOnRows(rows, parts);

  // The log's replay advances known_until for the part that a row is stored in. Where that is not
  // the part that it was sent for, the state is saved instead.
  AppendOptions options{.live_after = kAllTime.after, .now = now, .streamed = !crosses_parts};
  if (!crosses_parts) options.parts = parts;
  GAPLESS_ASSIGN_OR_RETURN(const AppendResult result, Append(child_, rows, options));
  const bool append_has_advanced_all = options.streamed && result.stored == rows.size();
  for (size_t i = 0; i < rows.size(); ++i) {
    newest_ = std::max(newest_, rows[i].point.time);
    if (!append_has_advanced_all) NoteNewest(*parts[i], rows[i].point.time);
    if (crosses_parts) child_.SaveState(*parts[i]);
  }
  counters_.conflicts += result.conflicts.size();
  return absl::OkStatus();
}

absl::Status Replica::PassOn(Lane lane, std::span<const Sample> samples) {
  const absl::Status status = session_.config().destination->Accept(child_, lane, samples);
  // Its own code could be mistaken for one of those that let the transaction go on.
  return status.ok() ? status : absl::AbortedError(status.message());
}

absl::Status Replica::PassOnRows(std::span<const Sample> rows, std::span<Part* const> parts) {
  GAPLESS_RETURN_IF_ERROR(PassOn(Lane::kLive, rows));
  TimeRange range;
  for (size_t i = 0; i < rows.size(); ++i) {
    range = range.Hull(TimeRange::Closed(rows[i].point.time, rows[i].point.time));
    if (i + 1 < rows.size() && parts[i + 1] == parts[i]) continue;
    NoteNewest(*parts[i], range.before);
    child_.Touch(*parts[i], std::exchange(range, {}));
  }
  return absl::OkStatus();
}

absl::StatusOr<AppendResult> Replica::StoreBlock(Part& part, Block block) {
  const DimensionId highest = HighestDimension(block.header);
  const bool is_whole = !gate_.Withholds({part.binding->remote_id, highest});
  if (is_whole) GAPLESS_RETURN_IF_ERROR(LocalSeries(child_, part, highest).status());
  const bool is_kept = session_.config().destination == nullptr;
  if (is_kept && is_whole && part.binding->series.empty()) {
    return AppendBlock(child_, part, std::move(block));
  }
  GAPLESS_ASSIGN_OR_RETURN(const Columns columns, DecodeBlock(block.bytes));
  std::vector<Sample> samples;
  for (const auto& [dimension, points] : columns) {
    if (gate_.Withholds({part.binding->remote_id, dimension})) continue;
    GAPLESS_ASSIGN_OR_RETURN(const SeriesRef series, LocalSeries(child_, part, dimension));
    for (const Point point : points) samples.push_back({series, point});
  }
  if (is_kept) return Append(child_, samples, {});
  GAPLESS_RETURN_IF_ERROR(PassOn(Lane::kBackfill, samples));
  return AppendResult{.stored = samples.size()};
}

absl::StatusOr<size_t> Replica::ApplyAnswer(Part& part, TimeRange covered, v1::Answer& answer,
                                            Revision revision) {
  if (answer.absences_size() > static_cast<int>(4 * Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError("an answer has too many absences");
  }
  IntervalMap<GapReason> absences;
  for (const v1::Absence& absence : answer.absences()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(absence.span()));
    absences.Set(range, ReasonFromSender(absence.reason()));
  }

  size_t samples = 0;
  TimeRange withheld;
  for (std::string& bytes : *answer.mutable_blocks()) {
    const auto header = ValidateBlock(bytes);
    if (!header.ok()) return PeerFault(header.status());
    samples += header->samples;
    if (!covered.Contains(header->range) || samples > kMaxBatchSamples) {
      return absl::InvalidArgumentError("an answer's blocks are outside its range, or too many");
    }
    if (gate_.Withholds({part.binding->remote_id, HighestDimension(*header)})) {
      withheld = withheld.Hull(header->range);
    }
    GAPLESS_ASSIGN_OR_RETURN(const AppendResult result,
                             StoreBlock(part, {*header, std::move(bytes)}));
    counters_.conflicts += result.conflicts.size();
  }

  EditLedger(part, covered.Intersect(part.extent),
             [&](Ledger& ledger) { ledger.Settle(covered, revision, absences); });
  if (!withheld.empty()) gate_.NoteWithheld(&part, withheld);
  if (answer.rest() != v1::GAP_REASON_UNSPECIFIED) {
    const TimeRange rest{covered.before, part.extent.before};
    EditLedger(part, rest,
               [&](Ledger& ledger) { ledger.GiveUp(rest, ReasonFromSender(answer.rest())); });
  }
  return samples;
}

absl::Status Replica::ApplyDropped(const v1::Absence& dropped) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(dropped.span()));
  RecordNameless(range, ReasonFromSender(dropped.reason()));
  return absl::OkStatus();
}

void Replica::Complete(Revision revision) {
  if (const auto rewind = UpstreamOf(child_).rewind) {
    for (const auto& [id, part] : child_.catalog().parts()) {
      if (!part->binding && part->known_until) Rewind(*part, kAllTime.after, *rewind);
    }
    EditUpstream(child_).rewind.reset();
  }
  if (gate_.is_withholding()) return;
  gate_.WantAllWithheld();
  Progress& progress = child_.EditProgress();
  progress.complete_revision = revision;
  progress.announced_until = newest_;
}

void Replica::GiveUpUnbound() {
  for (Part* part : child_.PendingParts()) {
    if (part->binding) continue;
    EditLedger(*part, part->extent,
               [&](Ledger& ledger) { ledger.GiveUp(kAllTime, GapReason::kDamaged); });
    counters_.NoteLoss(session_);
  }
}

}  // namespace gapless
