#pragma once

#include "common/store/child_store.h"

// A child that is expected to go away for good, such as a pod's.
namespace gapless::replication {

// The mark is one of the child's own labels, so every parent keeps it and passes it on.
inline constexpr Label kEphemeralLabel{"ephemeral", "true"};

bool IsEphemeral(const Labels& child_labels);

// Whether this copy of an ephemeral child can be removed: its samples and the records of its losses
// have expired, no sibling is to bring more, and every subscriber is up to date.
bool IsSpent(const store::ChildStore& child);

}  // namespace gapless::replication
