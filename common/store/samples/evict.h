#pragma once

#include <cstddef>

#include "common/base/time.h"
#include "common/model/ids.h"
#include "common/tables/tables.h"

// The arguments and result of ChildStore::Evict.
namespace gapless::store {

struct Eviction {
  size_t bytes = 0;
  size_t samples = 0;
  bool is_done = false;
  // Contains the blocks that were deleted or rewritten.
  tables::KeyRange keys{.table = tables::Table::kBlocks};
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

// What is no newer than this has outlived `retention`, of which 0 is no limit.
inline Time ExpiredUntil(Time now, Millis retention) {
  return retention == Millis(0) ? kAllTime.after : now - retention;
}

}  // namespace gapless::store
