#include "common/replication/commands.h"

#include "common/replication/duplicates.h"
#include "common/replication/upstream.h"

namespace gapless {

void SetPaused(Source& source, bool paused) {
  EditUpstream(source).paused = paused;
  source.Replan();
}

Millis Skip(Source& source, std::span<Chart* const> charts, TimeRange range) {
  Millis skipped{0};
  for (Chart* chart : charts) {
    const Millis pending = chart->ledger().PendingLength();
    source.EditLedger(*chart, range.Intersect(chart->extent),
                      [&](Ledger& ledger) { ledger.GiveUp(range, GapReason::kOperator); });
    skipped += pending - chart->ledger().PendingLength();
  }
  source.Replan();
  return skipped;
}

void CloseGaps(Source& source, std::span<Chart* const> charts, TimeRange range,
               bool also_nameless) {
  for (Chart* chart : charts) {
    // Parents above fetch again whatever is touched, so each span is edited alone.
    for (const auto& [span, reason] : chart->ledger().absent().Within(range)) {
      if (!IsListedLoss(reason)) continue;
      source.EditLedger(*chart, span, [lost = span](Ledger& ledger) { ledger.Close(lost); });
    }
  }
  if (!also_nameless) return;
  source.EditState().dropped.EraseIf(
      range, [](const Dropped& dropped) { return IsListedLoss(dropped.reason); });
}

void Refetch(Source& source, Chart& chart, TimeRange range) {
  if (!chart.binding || !chart.known_until) return;
  range = range.Intersect({chart.extent.after, *chart.known_until});
  if (source.pending_charts().empty()) source.EditProgress().fetched_millis = 0;
  source.EditLedger(chart, range, [&](Ledger& ledger) {
    ledger.Refetch(range, source.progress().seen_revision);
  });
  source.Replan();
}

void Recall(Source& source, TimeRange range) {
  if (source.state().dropped.Overlaps(range)) ++EditUpstream(source).recalls;
}

void Resync(Source& source, std::span<Chart* const> charts, TimeRange range, Time expired_until) {
  EditUpstream(source).forgotten = false;
  ForgetDuplicates(source);
  source.EditState().evicted_until = {};
  range.after = std::max(range.after, expired_until);
  for (Chart* chart : charts) Refetch(source, *chart, range);
  Recall(source, range);
}

void Forget(Source& source) {
  source.Clear();
  EditUpstream(source).forgotten = true;
}

}  // namespace gapless
