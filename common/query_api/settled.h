#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query_api/fleet.h"
#include "common/replication/status.h"

namespace gapless::query_api {

// How far rules can be evaluated for good. A span is settled when nothing in it is pending or
// unknown, so that only a late write can change it. Lost and skipped spans are settled.
struct Settled {
  struct Child {
    std::string name;
    std::optional<Time> oldest;  // Its first sample or gap.
    Time until;
  };

  // Of all the children. It is the epoch while one is expected that has never connected.
  Time until;
  std::vector<Child> children;  // Without those of other shards.
};

// It shows `only_child`, or every child if that is empty.
absl::StatusOr<Settled> FindSettled(const Fleet& fleet, const replication::NodeStatus& status,
                                    const std::string& only_child, Time now);

}  // namespace gapless::query_api
