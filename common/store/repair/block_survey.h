#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/format/load.h"

namespace gapless::store {

// What is left of one part's blocks.
struct IntactBlocks {
  TimeRange hull;
  uint64_t samples = 0;
  // Here a block may be missing, or be an earlier version without the samples that came late.
  std::vector<TimeRange> missing;
};

struct BlockSurvey {
  std::map<std::pair<ChildId, PartId>, IntactBlocks> parts;
  // One more than the highest part id of each child's blocks.
  std::map<ChildId, PartId> next_part_ids;
};

// Reads every block of a damaged store, and stages what makes them valid again: none unreadable,
// overlapping, or of a part or series that `contents` lack. It adds those to `losses`.
absl::StatusOr<BlockSurvey> SurveyBlocks(Contents& contents, std::map<ChildId, LoadLosses>& losses,
                                         const tables::Damage& damage);

// The same for a store whose only damage is `damage.holes` in its block table. It reads only the
// parts that may have had a block there, and leaves the others out of the result.
absl::StatusOr<BlockSurvey> SurveyHoles(const Contents& contents, tables::WriteBuffer& buffer,
                                        const tables::Damage& damage);

}  // namespace gapless::store
