#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/retention.h"
#include "common/store/read_view.h"

// Who pays for the disk cap, and with what. It goes by size estimates, and reads few blocks.
namespace gapless::maintenance {

struct EvictionQuota {
  std::string child;
  uint64_t bytes = 0;
};

// Takes `bytes` from the children that use the most, which leaves those with equal shares.
std::vector<EvictionQuota> PlanQuotas(const store::ReadView& view, uint64_t bytes);

// Evicting up to the result frees about `bytes`, or less. Nothing when the child has no data. It
// spares the priority parts, and those that `retention` keeps longer than usual, while they take
// under half of the room.
absl::StatusOr<std::optional<store::Cutoff>> PlanCut(const store::ChildStore& child,
                                                     const Retention& retention, uint64_t bytes);

// When data that a parent lacks will fill `room`, if some parent is behind.
std::optional<double> SecondsUntilLoss(const store::ChildStores& children, uint64_t room);

}  // namespace gapless::maintenance
