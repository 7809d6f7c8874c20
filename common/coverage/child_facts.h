#pragma once

#include "common/coverage/cause.h"
#include "common/replication/status.h"
#include "common/store/child_store.h"

namespace gapless::coverage {

// What holds for all charts of a child.
struct ChildFacts {
  // Take the facts before the samples, so that no sample up to `heard_until` is yet to come.
  static ChildFacts Of(const store::ChildStore& child, const replication::NodeStatus& node,
                       TimeRange asked, Time now);

  // The range asked for, with its open ends set.
  TimeRange range;
  // The store has every sample up to here, or a gap in its place.
  Time heard_until;
  // Up to `heard_until` these explain why a chart has no samples, where it has none. After it they
  // leave no hole, and hold for every chart.
  Causes causes;
};

}  // namespace gapless::coverage
