#include "common/replication/receive/replica.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/replication/origin.h"
#include "common/replication/provenance.h"
#include "common/replication/receive/binder.h"
#include "common/replication/seals.h"
#include "common/replication/upstream.h"

namespace gapless::replication {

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
  // Upstream's own loss at a sibling must outlast its answers.
  if (reason == GapReason::kLostAtSibling) AddUnknownSource(child_, range.before);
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

}  // namespace gapless::replication
