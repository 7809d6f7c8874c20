#include "common/query/gaps.h"

#include <optional>

namespace gapless::query {

IntervalMap<GapReason> GapsOf(const store::ChildStore& child, const store::Chart* chart,
                              TimeRange range) {
  IntervalMap<GapReason> gaps;
  const auto add = [&](TimeRange span, GapReason reason) {
    if (reason == GapReason::kExpired) return;
    gaps.Update(span, [&](std::optional<GapReason> old) {
      return std::optional(old && StateOf(*old) > StateOf(reason) ? *old : reason);
    });
  };
  if (chart == nullptr) {
    for (const auto& [span, dropped] : child.state().dropped.Within(range))
      add(span, dropped.reason);
    add(child.replica().progress().withheld.Intersect(range), GapReason::kSeriesLimit);
    return gaps;
  }
  for (const store::Part* part : chart->parts) {
    for (const auto& [span, reason] : part->ledger().Gaps(range)) add(span, reason);
  }
  return gaps;
}

}  // namespace gapless::query
