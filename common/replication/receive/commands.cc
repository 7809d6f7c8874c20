#include "common/replication/receive/commands.h"

#include "common/replication/receive/duplicates.h"
#include "common/replication/siblings/mending.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// Upstream cannot be asked for `range`. But it may get the span, or a sibling may have it, and then
// it must not be unwanted any more.
void ForgetSkips(store::ChildStore& child, store::Part& part, TimeRange range, GapReason instead) {
  for (const auto& [span, reason] : part.ledger().absent().Within(range)) {
    if (!IsUnwanted(reason)) continue;
    child.EditLedger(part, span, [&, skipped = span](Ledger& ledger) {
      ledger.Refetch(skipped, {});
      ledger.GiveUp(skipped, instead);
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

Millis SkipAwaited(store::ChildStore& child, TimeRange range) {
  Millis skipped{0};
  for (const auto& [sibling, mark] : std::map(child.state().siblings)) {
    if (mark.awaited.empty() || !range.Contains(mark.awaited)) continue;
    skipped += mark.awaited.length();
    GiveUpAwaited(child, sibling, GapReason::kOperator);
  }
  return skipped;
}

Millis SkipHeldBack(store::ChildStore& child, TimeRange range) {
  const TimeRange held_back = HeldBackForGood(child);
  if (held_back.empty() || !range.Contains(held_back)) return Millis(0);
  child.AddNamelessLoss(held_back, GapReason::kOperator);
  store::Progress& progress = child.replica().EditProgress();
  progress.deferral.reset();
  progress.withheld = {};
  return held_back.length();
}

void CloseGaps(store::ChildStore& child, store::Part& part, TimeRange range) {
  // Parents above fetch again the whole range of an edit, so each span is edited alone.
  for (const auto& [span, reason] : part.ledger().absent().Within(range)) {
    if (!IsListedLoss(reason)) continue;
    child.EditLedger(part, span, [lost = span](Ledger& ledger) { ledger.Close(lost); });
    child.NoteClosed(span);
  }
}

void CloseNamelessGaps(store::ChildStore& child, TimeRange range) {
  for (const auto& flaw : child.state().flawed.Within(range)) child.NoteClosed(flaw.range);
  for (const auto& [span, dropped] : child.state().dropped.Within(range)) {
    if (IsListedLoss(dropped.reason)) child.NoteClosed(span);
  }
  child.EditState().dropped.EraseIf(
      range, [](const store::Dropped& dropped) { return IsListedLoss(dropped.reason); });
}

void Refetch(store::ChildStore& child, store::Part& part, TimeRange range) {
  const bool may_be_named =
      UpstreamOf(child).rewind || child.replica().progress().complete_revision == Revision{0};
  const Time known_until = part.known_until().value_or(kAllTime.after);
  if (!part.binding() && !may_be_named && (part.known_until() || child.state().siblings.empty())) {
    ForgetSkips(child, part, range, GapReason::kExpiredAtSource);
  } else if (!child.state().siblings.empty()) {
    const TimeRange unheard{part.binding() ? known_until : kAllTime.after, kAllTime.before};
    ForgetSkips(child, part, range.Intersect(unheard), GapReason::kSkippedAtSource);
  }
  if (!part.binding() || !part.known_until()) return;
  range = range.Intersect({part.extent().after, known_until});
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
  child.DoubtSiblingMarks();
  child.EditState().evicted_until = child.EditState().retained_evicted_until = {};
  Recall(child, range);
}

void Forget(store::ChildStore& child) {
  child.Clear();
  EditUpstream(child).forgotten = true;
}

void ForgetSibling(store::ChildStore& child, const std::string& sibling) {
  GiveUpAwaited(child, sibling, GapReason::kLostAtSibling);
  child.EditState().siblings.erase(sibling);
}

void SetRetired(store::ChildStore& child, bool is_retired, Time now) {
  // The latest decision wins, even against one that was made by a clock that is ahead.
  const Time earlier = child.state().decisions.retirement.decided;
  const Time decided = std::max({now, child.extent().before, earlier + Millis(1)});
  child.Decide({.retirement = {decided, is_retired}});
}

}  // namespace gapless::replication
