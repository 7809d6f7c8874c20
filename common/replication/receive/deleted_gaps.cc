#include "common/replication/receive/deleted_gaps.h"

#include <optional>

namespace gapless::replication {

void DismissDeleted(const store::ChildStore& child, const store::Part& part, DimensionMask series,
                    TimeRange range, Ledger& ledger) {
  IntervalMap<DimensionMask> deleted;
  for (const store::DeletedSeries& some : child.DeletedOf(part, range)) {
    deleted.Update(some.range.Intersect(range), [&](std::optional<DimensionMask> old) {
      return std::optional(old.value_or(0) | some.series);
    });
  }
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if (IsStandIn(part.dimensions()[i].labels)) series &= ~MaskOf(i);
  }
  for (const auto& [span, chosen] : deleted) {
    if ((series & ~chosen) == 0) ledger.Dismiss(span);
  }
}

}  // namespace gapless::replication
