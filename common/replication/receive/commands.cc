#include "common/replication/receive/commands.h"

#include "common/replication/receive/duplicates.h"
#include "common/replication/upstream.h"

namespace gapless::replication {

void SetPaused(store::ChildStore& child, bool paused) {
  EditUpstream(child).paused = paused;
  child.Post(store::Event::kReplan);
}

Millis Skip(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range) {
  Millis skipped{0};
  for (store::Part* part : parts) {
    const Millis pending = part->ledger().PendingLength();
    child.EditLedger(*part, range.Intersect(part->extent()),
                     [&](Ledger& ledger) { ledger.GiveUp(range, GapReason::kOperator); });
    skipped += pending - part->ledger().PendingLength();
  }
  child.Post(store::Event::kReplan);
  return skipped;
}

void CloseGaps(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range,
               bool also_nameless) {
  for (store::Part* part : parts) {
    // Parents above fetch again the whole range of an edit, so each span is edited alone.
    for (const auto& [span, reason] : part->ledger().absent().Within(range)) {
      if (!IsListedLoss(reason)) continue;
      child.EditLedger(*part, span, [lost = span](Ledger& ledger) { ledger.Close(lost); });
    }
  }
  if (!also_nameless) return;
  child.EditState().dropped.EraseIf(
      range, [](const store::Dropped& dropped) { return IsListedLoss(dropped.reason); });
}

void Refetch(store::ChildStore& child, store::Part& part, TimeRange range) {
  if (!part.binding() || !part.known_until()) return;
  range = range.Intersect({part.extent().after, *part.known_until()});
  if (child.pending_parts().empty()) child.replica().EditProgress().fetched_millis = 0;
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

void Resync(store::ChildStore& child, std::span<store::Part* const> parts, TimeRange range,
            Time expired_until) {
  EditUpstream(child).forgotten = false;
  ForgetDuplicates(child);
  child.EditState().evicted_until = {};
  range.after = std::max(range.after, expired_until);
  for (store::Part* part : parts) Refetch(child, *part, range);
  Recall(child, range);
}

void Forget(store::ChildStore& child) {
  child.Clear();
  EditUpstream(child).forgotten = true;
}

}  // namespace gapless::replication
