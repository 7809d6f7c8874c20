#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/model/deletion.h"

namespace gapless {

// What Delete takes for one child. Two stores may each have taken that many while apart, so a store
// takes a multiple of it from its peers.
inline constexpr size_t kMaxDeletions = 256;
inline constexpr size_t kMaxDeletionBytes = size_t{64} * 1024;
inline constexpr size_t kDeletionsFromPeers = 4;

// The latest decision wins.
struct Retirement {
  // No earlier than the child's newest sample then. A later sample shows that the child is back.
  Time decided;
  bool is_retired = false;

  friend auto operator<=>(const Retirement&, const Retirement&) = default;
};

// What operators have decided about a child. It spreads to every store that has the child, and the
// order in which stores hear of it makes no difference.
struct Decisions {
  // Stands for the deletions that concern `range`. It is 0 if there are none.
  uint64_t HashOfDeletions(TimeRange range = kAllTime) const {
    uint64_t hash = 0;
    for (const Deletion& deletion : deletions) {
      if (deletion.range().Overlaps(range)) hash += deletion.id();
    }
    return hash;
  }
  bool empty() const { return deletions.empty() && retirement == Retirement(); }

  std::vector<Deletion> deletions;
  Retirement retirement;
};

}  // namespace gapless
