#pragma once

#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/format/load.h"
#include "common/store/repair/damage.h"

namespace gapless {

// What is left of one part's blocks.
struct IntactBlocks {
  TimeRange hull;
  uint64_t samples = 0;
  // The spans between them in which blocks may have been.
  std::vector<TimeRange> missing;
  // Here a block may be missing, or an earlier version without the samples that were written late.
  std::vector<TimeRange> doubtful;
};

struct BlockSurvey {
  std::map<std::pair<ChildId, PartId>, IntactBlocks> parts;
  // One more than the highest part id of each child's blocks.
  std::map<ChildId, PartId> next_part_ids;
};

// Reads every block of a damaged store, and stages what makes them valid again: none unreadable,
// overlapping, or of a part or series that `wreck` lacks. It adds to the wreck's casualties.
absl::StatusOr<BlockSurvey> SurveyBlocks(Tables& tables, WriteBuffer& buffer, PartialLoad& loaded,
                                         const Damage& damage);

// The same for a store whose only damage is `damage.holes` in its block table. It reads only the
// parts that may have had a block there, and leaves the others out of the result.
absl::StatusOr<BlockSurvey> SurveyHoles(Tables& tables, WriteBuffer& buffer,
                                        const ChildStores& children, const Damage& damage);

}  // namespace gapless
