#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <utility>

#include "common/base/time.h"
#include "common/store/catalog/part.h"
#include "common/tables/tables.h"

// The arguments and result of ChildStore::Evict.
namespace gapless::store {

// The time up to which each series loses its samples.
struct Cutoff {
  static Cutoff At(Time time) { return {time, time}; }

  // That of each series lies between these.
  Time earliest;
  Time latest;
  std::function<Time(const Part&, const Labels& dimension)> of_series;  // If the two differ.
};

struct Eviction {
  size_t bytes = 0;
  size_t samples = 0;
  size_t parts = 0;  // That were dropped.
  bool is_done = false;
  // Contains the blocks that were deleted or rewritten.
  tables::KeyRange keys{.table = tables::Table::kBlocks};

  // For the next call. The parts before `resume` are done.
  PartId resume{};
  // The sizes of the emptied parts that stay so far, by their ends.
  std::map<std::pair<Time, PartId>, size_t> spared;
};

struct EvictionLimits {
  // The blocks and parts for one call, which then takes some milliseconds.
  size_t blocks = 1024;
  // Of the parts that eviction has emptied, the newest stay until they expire, so that their gaps
  // keep a name and can be filled. This bounds their definitions: about 1,000 series.
  size_t emptied_part_bytes = size_t{256} * 1024;
  // A block that has samples on both sides of the cutoff stays whole. That takes no room.
  bool spares_cut_blocks = false;
  // A part that never had a sample goes if it has not changed since this revision.
  Revision unused_since{};
};

}  // namespace gapless::store
