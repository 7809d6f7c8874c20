#pragma once

#include "common/model/gap.h"
#include "common/model/interval_map.h"
#include "common/store/child_store.h"

// Gaps as people see them. Where several overlap, the worse state shows. Expiry is left out, since
// it is what the operator asked for.
namespace gapless::query {

using Gaps = IntervalMap<GapReason>;

void AddGapsOf(const store::Part& part, TimeRange range, Gaps& gaps);

// Those of the child that name no chart.
Gaps NamelessGapsOf(const store::ChildStore& child, TimeRange range);

}  // namespace gapless::query
