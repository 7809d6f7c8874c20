#include "common/replication/replica.h"

#include <algorithm>

#include "common/model/status.h"
#include "common/replication/binder.h"
#include "common/replication/duplicates.h"
#include "common/store/evict.h"
#include "common/store/prefetch.h"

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

GapReason CauseOfSetback(const Upstream& upstream, const Peer& peer) {
  if (upstream.store_id == peer.store_id) return GapReason::kSourceRestored;
  return upstream.is_rerouted ? GapReason::kSourceChanged : GapReason::kSourceWiped;
}

// How far a restored chart is as it was at the last shared revision.
Time IntactUntil(const IntervalMap<Revision>& changes, TimeRange extent, Revision shared) {
  const auto first =
      std::ranges::find_if(changes, [&](const auto& span) { return span.value > shared; });
  const Time until =
      first == changes.end() ? extent.before : std::min(first->range.after, extent.before);
  return until > extent.after && shared > Revision{0} ? until : kAllTime.after;
}

}  // namespace

Replica::Replica(const Link& link, Source& source, Tally& tally)
    : link_(link), source_(source), tally_(tally), gate_(link, source, tally) {}

bool Replica::IsLoss(GapReason reason) const {
  // Retention waits for a destination, so what has expired is from before its time.
  if (link_.config().destination != nullptr && reason == GapReason::kExpiredAtSource) return false;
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
void Replica::EditLedger(Chart& chart, TimeRange range, Edit edit) {
  const Millis lost = LostLength(chart.ledger());
  source_.EditLedger(chart, range, edit);
  if (LostLength(chart.ledger()) <= lost) return;
  tally_.NoteLoss(link_);
  link_.Report(true, "samples were lost at the source; ListGaps names them", source_.name());
}

void Replica::Resume(const v1::Resume& resume) {
  const Peer& peer = link_.peer();
  if (resume.has_shared_revision()) {
    Upstream& upstream = EditUpstream(source_);
    const Rejoin rejoin{Revision{resume.shared_revision()}, CauseOfSetback(upstream, peer)};
    if (!upstream.rejoin || rejoin.shared < upstream.rejoin->shared ||
        upstream.rejoin->reason == GapReason::kSourceChanged) {
      upstream.rejoin = {std::min(rejoin.shared, upstream.rejoin.value_or(rejoin).shared),
                         rejoin.reason};
    }
    if (rejoin.reason == GapReason::kSourceChanged) {
      link_.Report(false, "the child comes by another way, and is fetched again", source_.name());
    } else if (upstream.is_leftover && rejoin.reason == GapReason::kSourceRestored) {
      link_.Report(false, "the child takes over from a renamed copy of its disk", source_.name());
    } else {
      link_.Report(true, "the source has lost data that it once had", source_.name(),
                   Explain(rejoin.reason));
      // A parent in between lists this span itself, and passes it on.
      if (upstream.path.size() == 1) RecordUnheard(resume, rejoin.reason);
      if (upstream.path.size() == 1 && rejoin.reason == GapReason::kSourceRestored) {
        NoteAbandonedRuns(source_, peer.runs, rejoin.shared);
      }
    }
    Progress& progress = source_.EditProgress();
    progress.complete_revision = std::min(progress.complete_revision, rejoin.shared);
    progress.seen_revision = rejoin.shared;
    if (rejoin.reason != GapReason::kSourceChanged)
      RecordNameless(progress.withheld, rejoin.reason);
    for (const auto& [id, chart] : source_.catalog().charts()) {
      if (!chart->binding) continue;
      source_.catalog().SetBinding(*chart, std::nullopt);
      source_.SaveState(*chart);
    }
  }
  if (UpstreamOf(source_).store_id != peer.store_id || UpstreamOf(source_).runs != peer.runs) {
    EditUpstream(source_).store_id = peer.store_id;
    EditUpstream(source_).runs = peer.runs;
  }
  if (UpstreamOf(source_).is_rerouted) EditUpstream(source_).is_rerouted = false;
  if (UpstreamOf(source_).is_leftover != resume.is_leftover())
    EditUpstream(source_).is_leftover = resume.is_leftover();

  // The flags may have changed since these were announced.
  for (Chart* chart : source_.PendingCharts()) {
    EditLedger(*chart, chart->extent, [&](Ledger& ledger) { SkipUnwanted(ledger, kAllTime); });
  }
  ShowExpiredAboveFloor();
  RecheckPending();
  if (!UpstreamOf(source_).rejoin) newest_ = source_.progress().announced_until;
}

// The child may have gone on collecting between the last sample heard of and the loss of its data.
// Nothing tells which charts had samples then, or whether any had.
void Replica::RecordUnheard(const v1::Resume& resume, GapReason reason) {
  const TimeRange unheard{source_.extent().before, resume.has_resumed_at()
                                                       ? ClampedTime(resume.resumed_at())
                                                       : link_.peer().clock};
  if (!source_.extent().empty()) RecordNameless(unheard, reason);
}

// What is too old to count here may still matter to a parent above, or after a Resync.
void Replica::RecordNameless(TimeRange range, GapReason reason) {
  if (range.empty()) return;
  source_.AddDroppedAtSource(range, reason);
  if (range.before > Floor()) tally_.NoteLoss(link_);
}

// An expired span is no gap only for as long as --retention would remove it.
void Replica::ShowExpiredAboveFloor() {
  const ReplicationConfig& config = link_.config();
  const TimeRange kept{config.destination != nullptr
                           ? Floor()
                           : FloorOf(source_, config.past_retention.value_or(config.retention)),
                       kAllTime.before};
  for (const auto& [id, chart] : source_.catalog().charts()) {
    if (!chart->ledger().absent().Overlaps(kept)) continue;
    Ledger ledger = chart->ledger();
    ledger.Unexpire(kept);
    if (ledger != chart->ledger()) source_.SetLedger(*chart, std::move(ledger));
  }
}

void Replica::RecheckPending() {
  for (Chart* chart : source_.PendingCharts()) {
    Ledger ledger = chart->ledger();
    ledger.RecheckPending();
    if (ledger != chart->ledger()) source_.SetLedger(*chart, std::move(ledger));
  }
}

Time Replica::Floor() const {
  // A destination gets all that the sender has kept for it, however old that is by now.
  if (link_.config().destination != nullptr) return kAllTime.after;
  return FloorOf(source_, link_.config().retention);
}

void Replica::SkipUnwanted(Ledger& ledger, TimeRange range) const {
  const ReplicationConfig& config = link_.config();
  const auto give_up = [&](Time until, GapReason reason) {
    ledger.GiveUp(range.Intersect({kAllTime.after, until}), reason);
  };
  give_up(Floor(), GapReason::kTooOld);
  if (!config.backfill || !link_.peer().can_backfill) {
    give_up(kAllTime.before, GapReason::kReplicationOff);
  } else if (config.window != Millis(0)) {
    give_up(link_.peer().clock - config.window, GapReason::kOutsideWindow);
  }
}

void Replica::AddWant(Chart& chart, TimeRange range, Want want) {
  if (range.empty()) return;
  if (source_.pending_charts().empty()) source_.EditProgress().fetched_millis = 0;
  EditLedger(chart, range, [&](Ledger& ledger) {
    ledger.Add(range, want);
    SkipUnwanted(ledger, range);
  });
  // Even if this store does not want it, a parent above must hear that there is something new.
  source_.Touch(chart, range);
}

void Replica::Rewind(Chart& chart, Time intact_until, Rejoin rejoin) {
  EditLedger(chart, chart.extent, [&](Ledger& ledger) {
    ledger.Rewind({rejoin.shared,
                   {std::max(intact_until, chart.extent.after), chart.extent.before},
                   chart.known_revision > rejoin.shared,
                   rejoin.reason});
    SkipUnwanted(ledger, kAllTime);
  });
  chart.known_until = std::min(chart.known_until, {intact_until});
  chart.known_revision = std::min(chart.known_revision, rejoin.shared);
  source_.SaveState(chart);
}

// A restore brings back, with its old revisions, what the source had removed before telling of it.
void Replica::WantWhatCameBack(Chart& chart, TimeRange extent) {
  const TimeRange intact =
      extent.Intersect({kAllTime.after, chart.known_until.value_or(kAllTime.after)});
  AddWant(chart, intact.Intersect({Floor(), chart.extent.after}), {});
  for (const auto& span : source_.state().dropped.Within(intact)) AddWant(chart, span.range, {});
}

void Replica::NoteNewest(Chart& chart, Time time) {
  chart.known_until = std::max(chart.known_until, {time});
  newest_ = std::max(newest_, time);
}

absl::StatusOr<Chart*> Replica::TakeAnnouncement(const v1::Announcement& announcement,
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

  const ChartId remote_id{announcement.chart()};
  if (announcement.has_definition()) {
    GAPLESS_ASSIGN_OR_RETURN(const Bound bound,
                             gate_.Bind(remote_id, announcement.definition(), extent));
    if (const auto rejoin = UpstreamOf(source_).rejoin; bound.is_new && rejoin) {
      Rewind(*bound.chart, IntactUntil(changes, extent, rejoin->shared), *rejoin);
      WantWhatCameBack(*bound.chart, extent);
    } else if (bound.replaces_another) {
      // The source has dropped the chart and begun it again.
      Rewind(*bound.chart, kAllTime.after, {revision, GapReason::kEvictedAtSource});
    }
    if (bound.has_grown && !source_.progress().withheld.empty()) {
      EditLedger(*bound.chart, bound.chart->extent, [](Ledger& ledger) { ledger.WantWithheld(); });
    }
  }
  if (gate_.Withholds(remote_id) && source_.catalog().FindByRemoteId(remote_id) == nullptr) {
    gate_.NoteWithheld(nullptr, extent);
    return nullptr;
  }
  GAPLESS_ASSIGN_OR_RETURN(Chart * chart, FindBound(source_, remote_id));

  AddWant(*chart, extent.Intersect({chart->known_until.value_or(extent.after), extent.before}), {});
  for (const auto& [range, changed] : changes.Within(extent)) {
    if (changed > chart->known_revision) AddWant(*chart, range, {std::min(changed, revision)});
  }
  if (!extent.empty()) NoteNewest(*chart, extent.before);
  chart->known_revision = revision;
  source_.SaveState(*chart);
  return chart;
}

absl::Status Replica::TakeRows(std::vector<Sample> rows, Instant now) {
  gate_.Filter(rows);
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Chart*> charts, FindBound(source_, rows));
  bool crosses_parts = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchedRows < rows.size()) Prefetch(*charts[i + kPrefetchedRows]);
    SeriesRef& series = rows[i].series;
    if (IsNumberedAlike(*charts[i], series.dimension)) {
      series.chart = charts[i]->id;
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(series, LocalSeries(source_, *charts[i], series.dimension));
    crosses_parts |= series.chart != charts[i]->id;
  }

  if (link_.config().destination != nullptr) return PassOnRows(rows, charts);

  // The log's replay advances known_until for the chart that a row is stored in. Where that is not
  // the chart that it was sent for, the state is saved instead.
  AppendOptions options{.live_after = kAllTime.after, .now = now, .streamed = !crosses_parts};
  if (!crosses_parts) options.charts = charts;
  GAPLESS_ASSIGN_OR_RETURN(const AppendResult result, Append(source_, rows, options));
  const bool append_has_advanced_all = options.streamed && result.stored == rows.size();
  for (size_t i = 0; i < rows.size(); ++i) {
    newest_ = std::max(newest_, rows[i].point.time);
    if (!append_has_advanced_all) NoteNewest(*charts[i], rows[i].point.time);
    if (crosses_parts) source_.SaveState(*charts[i]);
  }
  tally_.conflicts += result.conflicts.size();
  return absl::OkStatus();
}

absl::Status Replica::PassOn(Path path, std::span<const Sample> samples) {
  const absl::Status status = link_.config().destination->Take(source_, path, samples);
  // Its own code could be mistaken for one of those that let the transaction go on.
  return status.ok() ? status : absl::AbortedError(status.message());
}

absl::Status Replica::PassOnRows(std::span<const Sample> rows, std::span<Chart* const> charts) {
  GAPLESS_RETURN_IF_ERROR(PassOn(Path::kLive, rows));
  TimeRange range;
  for (size_t i = 0; i < rows.size(); ++i) {
    range = range.Hull(TimeRange::Closed(rows[i].point.time, rows[i].point.time));
    if (i + 1 < rows.size() && charts[i + 1] == charts[i]) continue;
    NoteNewest(*charts[i], range.before);
    source_.Touch(*charts[i], std::exchange(range, {}));
  }
  return absl::OkStatus();
}

absl::StatusOr<AppendResult> Replica::StoreBlock(Chart& chart, Block block) {
  const DimensionId highest = HighestDimension(block.header);
  const bool is_whole = !gate_.Withholds({chart.binding->remote_id, highest});
  if (is_whole) GAPLESS_RETURN_IF_ERROR(LocalSeries(source_, chart, highest).status());
  const bool is_kept = link_.config().destination == nullptr;
  if (is_kept && is_whole && chart.binding->series.empty()) {
    return AppendBlock(source_, chart, std::move(block));
  }
  GAPLESS_ASSIGN_OR_RETURN(const Columns columns, DecodeBlock(block.bytes));
  std::vector<Sample> samples;
  for (const auto& [dimension, points] : columns) {
    if (gate_.Withholds({chart.binding->remote_id, dimension})) continue;
    GAPLESS_ASSIGN_OR_RETURN(const SeriesRef series, LocalSeries(source_, chart, dimension));
    for (const Point point : points) samples.push_back({series, point});
  }
  if (is_kept) return Append(source_, samples, {});
  GAPLESS_RETURN_IF_ERROR(PassOn(Path::kBackfill, samples));
  return AppendResult{.stored = samples.size()};
}

absl::StatusOr<size_t> Replica::TakeAnswer(Chart& chart, TimeRange covered, v1::Answer& answer,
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
    if (gate_.Withholds({chart.binding->remote_id, HighestDimension(*header)})) {
      withheld = withheld.Hull(header->range);
    }
    GAPLESS_ASSIGN_OR_RETURN(const AppendResult result,
                             StoreBlock(chart, {*header, std::move(bytes)}));
    tally_.conflicts += result.conflicts.size();
  }

  EditLedger(chart, covered.Intersect(chart.extent),
             [&](Ledger& ledger) { ledger.Settle(covered, revision, absences); });
  if (!withheld.empty()) gate_.NoteWithheld(&chart, withheld);
  if (answer.rest() != v1::GAP_REASON_UNSPECIFIED) {
    const TimeRange rest{covered.before, chart.extent.before};
    EditLedger(chart, rest,
               [&](Ledger& ledger) { ledger.GiveUp(rest, ReasonFromSender(answer.rest())); });
  }
  return samples;
}

absl::Status Replica::TakeDropped(const v1::Absence& dropped) {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(dropped.span()));
  RecordNameless(range, ReasonFromSender(dropped.reason()));
  return absl::OkStatus();
}

void Replica::Complete(Revision revision) {
  if (const auto rejoin = UpstreamOf(source_).rejoin) {
    for (const auto& [id, chart] : source_.catalog().charts()) {
      if (!chart->binding && chart->known_until) Rewind(*chart, kAllTime.after, *rejoin);
    }
    EditUpstream(source_).rejoin.reset();
  }
  if (gate_.is_withholding()) return;
  gate_.WantAllWithheld();
  Progress& progress = source_.EditProgress();
  progress.complete_revision = revision;
  progress.announced_until = newest_;
}

void Replica::GiveUpUnbound() {
  for (Chart* chart : source_.PendingCharts()) {
    if (chart->binding) continue;
    EditLedger(*chart, chart->extent,
               [&](Ledger& ledger) { ledger.GiveUp(kAllTime, GapReason::kDamaged); });
    tally_.NoteLoss(link_);
  }
}

}  // namespace gapless
