#include "common/replication/ephemeral.h"

#include <algorithm>

#include "common/replication/upstream.h"

namespace gapless::replication {

bool IsEphemeral(const Labels& child_labels) {
  return child_labels.Get(kEphemeralLabel.name) == kEphemeralLabel.value;
}

bool IsSpent(const store::ChildStore& child) {
  const store::ChildState& state = child.state();
  // The record of a loss lasts as long as the samples would have.
  const auto has_expired = [](const auto& span) {
    return span.value.reason == GapReason::kExpired;
  };
  const auto knows_all = [&](const auto& entry) { return HasAllOf(child, entry.second); };
  return child.catalog().empty() && child.AwaitedSpan().empty() && state.upstream &&
         IsEphemeral(state.labels) && std::ranges::all_of(state.dropped, has_expired) &&
         std::ranges::all_of(state.subscribers, knows_all);
}

}  // namespace gapless::replication
