#include "parent-svc/status_page/gap_digest.h"

#include <algorithm>
#include <set>

namespace gapless::status_page {

void PutPageSpan(TimeRange range, page::v1::Span& out) {
  out.set_after(static_cast<double>(ToUnixMillis(range.after)));
  out.set_before(static_cast<double>(ToUnixMillis(range.before)));
}

void GapDigest::AddChart(const IntervalMap<GapReason>& gaps) {
  std::set<GapReason> counted;
  for (const auto& [span, reason] : gaps) {
    Group& group = groups_[reason];
    group.spans.Add(span);
    if (counted.insert(reason).second) ++group.charts;
  }
}

void GapDigest::AddUnnamed(const IntervalMap<GapReason>& gaps) {
  for (const auto& [span, reason] : gaps) {
    groups_[reason].spans.Add(span);
    groups_[reason].has_unnamed = true;
  }
}

page::v1::GapTotals GapDigest::Totals() {
  std::map<GapState, SpanSet> states;
  for (auto& [reason, group] : groups_) {
    for (const TimeRange span : group.spans.Spans()) states[StateOf(reason)].Add(span);
  }
  page::v1::GapTotals totals;
  totals.set_pending_seconds(states[GapState::kPending].Seconds());
  totals.set_skipped_seconds(states[GapState::kSkipped].Seconds());
  totals.set_lost_seconds(states[GapState::kLost].Seconds());
  return totals;
}

void GapDigest::PutGroups(Groups& out) {
  for (auto& [reason, group] : groups_) {
    page::v1::GapGroup& entry = *out.Add();
    entry.set_state(static_cast<v1::GapState>(StateOf(reason)));
    entry.set_reason(Raw(reason));
    entry.set_explanation(std::string(Explain(reason)));
    entry.set_charts(group.charts);
    entry.set_has_unnamed_charts(group.has_unnamed);
    entry.set_seconds(group.spans.Seconds());
    for (const TimeRange span : group.spans.Spans()) PutPageSpan(span, *entry.add_spans());
  }
  std::stable_sort(out.pointer_begin(), out.pointer_end(),
                   [](const auto* a, const auto* b) { return a->state() > b->state(); });
}

}  // namespace gapless::status_page
