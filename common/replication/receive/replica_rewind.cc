// What a replica does when upstream has lost changes that this store has seen.

#include <algorithm>
#include <optional>

#include "common/replication/origin.h"
#include "common/replication/provenance.h"
#include "common/replication/receive/duplicates.h"
#include "common/replication/receive/replica.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

GapReason CauseOfRewind(const store::Upstream& upstream, const Peer& peer) {
  if (upstream.store_id == peer.store_id) return GapReason::kSourceRestored;
  return upstream.is_rerouted ? GapReason::kSourceChanged : GapReason::kSourceWiped;
}

}  // namespace

void Replica::BeginRewind(const v1::Resume& resume) {
  store::Upstream& upstream = EditUpstream(child_);
  const store::RewindPoint rewind{Revision{resume.shared_revision()},
                                  CauseOfRewind(upstream, peer_)};
  if (!upstream.rewind || rewind.shared < upstream.rewind->shared ||
      upstream.rewind->reason == GapReason::kSourceChanged) {
    upstream.rewind = {std::min(rewind.shared, upstream.rewind.value_or(rewind).shared),
                       rewind.reason};
  }
  if (rewind.reason == GapReason::kSourceChanged) {
    report_({.message = "the child comes by another way, with which the copy is compared",
             .child = child_.name()});
  } else if (upstream.is_leftover && rewind.reason == GapReason::kSourceRestored) {
    report_({.message = "the child takes over from a renamed copy of its disk",
             .child = child_.name()});
  } else {
    report_({.is_fault = true,
             .message = "the source has lost data that it once had",
             .child = child_.name(),
             .detail = Explain(rewind.reason)});
    // A parent in between lists this span itself, and passes it on.
    if (upstream.path.size() == 1) RecordUnheard(resume, rewind.reason);
    if (upstream.path.size() == 1 && rewind.reason == GapReason::kSourceRestored) {
      NoteAbandonedRuns(child_, peer_.runs, rewind.shared);
    }
  }
  if (rewind.reason == GapReason::kSourceChanged ? !IsOriginIntact(child_, peer_.runs, resume)
                                                 : upstream.path.size() == 1) {
    NoteLossAtOrigin(child_);
  }
  AddUnknownSource(child_, std::max(child_.extent().before, peer_.clock));
  store::Progress& progress = child_.replica().EditProgress();
  progress.GoBackTo(rewind.shared);
  progress.seen_revision = progress.heard_revision = progress.rows_revision = rewind.shared;
  if (rewind.reason != GapReason::kSourceChanged) RecordNameless(progress.withheld, rewind.reason);
  child_.UnbindAll();
}

// The child may have gone on collecting between the last sample heard of and the loss of its data.
// Nothing tells which parts had samples then, or whether any had.
void Replica::RecordUnheard(const v1::Resume& resume, GapReason reason) {
  const store::Progress& progress = child_.replica().progress();
  // This store may have removed all that it had.
  Time heard = child_.extent().empty() ? HeardUntil(child_) : child_.extent().before;
  if (heard == kAllTime.after) return;
  // The newest sample says nothing of other series if it is a priority one, is of a pass of
  // announcements that broke off, or has come from a sibling.
  if (progress.seen_revision > progress.complete_revision || !child_.state().siblings.empty()) {
    Time known = std::max(HeardUntil(child_), child_.extent().after);
    for (const auto& [span, dropped] : child_.state().dropped) {
      if (IsOfFormerLife(dropped.reason)) known = std::max(known, span.before);
    }
    heard = std::min(heard, known);
  }
  if (progress.deferral) heard = std::min(heard, progress.deferral->after);
  Time until = resume.has_resumed_at() ? ClampedTime(resume.resumed_at()) : peer_.clock;
  // A child that had ended collected nothing until its successor began.
  if (reason == GapReason::kSourceWiped && IsRetired(child_))
    until = std::min(until, child_.state().decisions.retirement.decided);
  RecordNameless({heard, until}, reason);
}

void Replica::Rewind(store::Part& part, Time intact_until, store::RewindPoint rewind) {
  EditLedger(part, part.extent(), [&](Ledger& ledger) {
    if (rewind.reason == GapReason::kSourceChanged) {
      ledger.Doubt({kAllTime.after, child_.replica().progress().origin.lost_until});
    }
    ledger.Rewind({rewind.shared,
                   {std::max(intact_until, part.extent().after), part.extent().before},
                   part.known_revision() > rewind.shared,
                   rewind.reason});
    SkipUnwanted(part, ledger, kAllTime);
  });
  child_.replica().SetKnown(part, std::min(part.known_until(), {intact_until}),
                            std::min(part.known_revision(), rewind.shared));
}

bool Replica::is_rerouting() const {
  const auto& rewind = UpstreamOf(child_).rewind;
  return rewind && rewind->reason == GapReason::kSourceChanged;
}

// It wants or rechecks all of the extent, so the announcement's changes add nothing.
void Replica::Reroute(store::Part& part, TimeRange extent, const v1::Announcement& announcement,
                      Revision revision) {
  // What will not be compared is listed as skipped.
  const TimeRange known{std::max(part.extent().after, SkippedByPolicy()),
                        part.known_until().value_or(kAllTime.after)};
  const Millis empty_for(std::min<uint64_t>(announcement.empty_for(), extent.length().count()));
  if (!child_.catalog().is_pending()) child_.replica().EditProgress().fetched_millis = 0;
  EditLedger(part, part.extent().Hull(extent), [&](Ledger& ledger) {
    ledger.Doubt({kAllTime.after, child_.replica().progress().origin.lost_until});
    ledger.Reroute(known, extent, extent.after + empty_for, revision);
    SkipUnwanted(part, ledger, kAllTime);
  });
  child_.replica().SetKnown(part, extent.before, revision);
}

// The new way has dropped parts there. If it has begun one of them again, it knows of no gap in it.
void Replica::DoubtGaps(TimeRange range) {
  AddChore(
      [&](const store::Summary& parts) { return parts.has_gaps && parts.extent.Overlaps(range); },
      [this, range](store::Part& part) {
        EditLedger(part, range.Intersect(part.extent()),
                   [&](Ledger& ledger) { ledger.Doubt(range); });
      });
}

// Upstream may have removed samples before it ever announced them, and a restore brings those back.
// They keep their old revisions, so no change names them, and they must be wanted here.
void Replica::WantWhatCameBack(store::Part& part, TimeRange extent) {
  const TimeRange intact =
      extent.Intersect({kAllTime.after, part.known_until().value_or(kAllTime.after)});
  AddWant(part, intact.Intersect({sink_.Wanted(child_).Of(part), part.extent().after}), {});
  for (const auto& span : child_.state().dropped.Within(intact)) AddWant(part, span.range, {});
}

}  // namespace gapless::replication
