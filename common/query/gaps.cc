#include "common/query/gaps.h"

#include <optional>

namespace gapless::query {
namespace {

void AddGap(TimeRange span, GapReason reason, Gaps& gaps) {
  if (reason == GapReason::kExpired) return;
  gaps.Update(span, [&](std::optional<GapReason> old) {
    return std::optional(old && StateOf(*old) > StateOf(reason) ? *old : reason);
  });
}

}  // namespace

void AddGapsOf(const store::Part& part, TimeRange range, Gaps& gaps) {
  for (const auto& [span, reason] : part.ledger().Gaps(range)) AddGap(span, reason, gaps);
}

Gaps NamelessGapsOf(const store::ChildStore& child, TimeRange range) {
  Gaps gaps;
  for (const auto& [span, dropped] : child.state().dropped.Within(range)) {
    AddGap(span, dropped.reason, gaps);
  }
  AddGap(child.replica().progress().withheld.Intersect(range), GapReason::kSeriesLimit, gaps);
  AddGap(child.AwaitedSpan().Intersect(range), GapReason::kAtSibling, gaps);
  if (const auto& deferral = child.replica().progress().deferral) {
    AddGap(child.DeferredSpan().Intersect(range), deferral->reason, gaps);
  }
  return gaps;
}

}  // namespace gapless::query
