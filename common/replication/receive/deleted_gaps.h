#pragma once

#include "common/store/child_store.h"

namespace gapless::replication {

// Ends the gaps in `range` where all of `series` is deleted. Upstream may have dropped the part for
// that, and lost nothing.
void DismissDeleted(const store::ChildStore& child, const store::Part& part, DimensionMask series,
                    TimeRange range, Ledger& ledger);

}  // namespace gapless::replication
