#pragma once

#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/damage.h"
#include "common/store/load.h"

namespace gapless {

// What is left of one chart's blocks.
struct Survivors {
  TimeRange hull;
  uint64_t samples = 0;
  // The spans between them in which blocks may have been.
  std::vector<TimeRange> missing;
  // Here a block may be missing, or an earlier version without the samples that were written late.
  std::vector<TimeRange> doubtful;
};

struct BlockSurvey {
  std::map<std::pair<SourceId, ChartId>, Survivors> charts;
  // One more than the highest chart id of each child's blocks.
  std::map<SourceId, ChartId> next_chart_ids;
};

// Reads every block of a damaged store, and stages what makes them valid again: none unreadable,
// overlapping, or of a chart or series that `wreck` lacks. It adds to the wreck's casualties.
absl::StatusOr<BlockSurvey> SurveyBlocks(KeyValue& tables, Staging& staging, Wreck& wreck,
                                         const Damage& damage);

// The same for a store whose only damage is `damage.holes` in its block table. It reads only the
// charts that may have had a block there, and leaves the others out of the result.
absl::StatusOr<BlockSurvey> SurveyHoles(KeyValue& tables, Staging& staging, const Sources& sources,
                                        const Damage& damage);

}  // namespace gapless
