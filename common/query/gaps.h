#pragma once

#include "common/model/gap.h"
#include "common/model/interval_map.h"
#include "common/store/child_store.h"

namespace gapless::query {

// The gaps of a chart's parts as one, where the worse state shows. Without a chart, the gaps of the
// child that have no name. Expiry is left out, since it is what the operator asked for.
IntervalMap<GapReason> GapsOf(const store::ChildStore& child, const store::Chart* chart,
                              TimeRange range);

}  // namespace gapless::query
