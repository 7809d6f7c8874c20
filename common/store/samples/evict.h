#pragma once

#include <algorithm>
#include <cstddef>

#include "absl/status/statusor.h"
#include "common/store/child_store.h"

namespace gapless {

struct Eviction {
  size_t bytes = 0;
  size_t samples = 0;
  bool is_done = false;
  // Contains the blocks that were deleted or rewritten.
  KeyRange keys{.table = Table::kBlocks};
  // The parts before it are done in the bucket that `until` cuts.
  PartId resume{};
};

struct EvictionLimits {
  // For one call, which then takes some milliseconds.
  size_t blocks = 1024;
  // Of the parts that eviction has emptied, the newest stay until they expire, so that their gaps
  // keep a name and can be filled. This bounds their definitions: about 1,000 series.
  size_t emptied_part_bytes = size_t{256} * 1024;
};

// Removes a child's samples up to `until`, oldest first, and records each span in its part's
// ledger. It stops at about the limit, or sooner if it has to encode much: call it again until it
// is done. Passing on `resume` spares it some reading. `reason` is kExpired or kEvicted. After an
// error the transaction must be abandoned.
absl::StatusOr<Eviction> Evict(ChildStore& child, Time until, GapReason reason,
                               EvictionLimits limits = {}, PartId resume = {});

// What is no newer than this has outlived `retention`, of which 0 is no limit.
inline Time ExpiredUntil(Time now, Millis retention) {
  return retention == Millis(0) ? kAllTime.after : now - retention;
}

// A copy does not want what is no newer than this.
inline Time FloorOf(const ChildStore& child, Millis retention) {
  return std::max(ExpiredUntil(child.store_state().retention_time, retention),
                  child.state().evicted_until);
}

}  // namespace gapless
