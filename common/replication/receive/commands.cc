#include "common/replication/receive/commands.h"

#include "common/replication/receive/duplicates.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// Upstream no longer has the part, so what was skipped of it is lost. But it may get the part
// again, and then the span must not be unwanted any more.
void ForgetSkips(store::ChildStore& child, store::Part& part, TimeRange range) {
  // Upstream may be about to name it.
  if (UpstreamOf(child).rewind || child.replica().progress().complete_revision == Revision{0})
    return;
  for (const auto& [span, reason] : part.ledger().absent().Within(range)) {
    if (!IsUnwanted(reason)) continue;
    child.EditLedger(part, span, [skipped = span](Ledger& ledger) {
      ledger.Refetch(skipped, {});
      ledger.GiveUp(skipped, GapReason::kExpiredAtSource);
    });
  }
}

}  // namespace

void SetPaused(store::ChildStore& child, bool paused) {
  EditUpstream(child).paused = paused;
  child.Post(store::Event::kReplan);
}

Millis Skip(store::ChildStore& child, store::Part& part, TimeRange range) {
  const Millis pending = part.ledger().PendingLength();
  child.EditLedger(part, range.Intersect(part.extent()),
                   [&](Ledger& ledger) { ledger.GiveUp(range, GapReason::kOperator); });
  child.Post(store::Event::kReplan);
  return pending - part.ledger().PendingLength();
}

void CloseGaps(store::ChildStore& child, store::Part& part, TimeRange range) {
  // Parents above fetch again the whole range of an edit, so each span is edited alone.
  for (const auto& [span, reason] : part.ledger().absent().Within(range)) {
    if (!IsListedLoss(reason)) continue;
    child.EditLedger(part, span, [lost = span](Ledger& ledger) { ledger.Close(lost); });
  }
}

void CloseNamelessGaps(store::ChildStore& child, TimeRange range) {
  child.EditState().dropped.EraseIf(
      range, [](const store::Dropped& dropped) { return IsListedLoss(dropped.reason); });
}

void Refetch(store::ChildStore& child, store::Part& part, TimeRange range) {
  if (!part.binding()) return ForgetSkips(child, part, range);
  if (!part.known_until()) return;
  range = range.Intersect({part.extent().after, *part.known_until()});
  if (!child.catalog().is_pending()) child.replica().EditProgress().fetched_millis = 0;
  child.EditLedger(part, range, [&](Ledger& ledger) {
    ledger.Refetch(range, child.replica().progress().seen_revision);
  });
  child.Post(store::Event::kReplan);
}

void Recall(store::ChildStore& child, TimeRange range) {
  if (!child.state().dropped.Overlaps(range)) return;
  EditUpstream(child).is_recalled = true;
  child.Post(store::Event::kRecall);
}

void Readmit(store::ChildStore& child, TimeRange range) {
  EditUpstream(child).forgotten = false;
  ForgetDuplicates(child);
  child.EditState().evicted_until = child.EditState().retained_evicted_until = {};
  Recall(child, range);
}

void Forget(store::ChildStore& child) {
  child.Clear();
  EditUpstream(child).forgotten = true;
}

}  // namespace gapless::replication
