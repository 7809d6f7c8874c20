#pragma once

#include <vector>

#include "tests/support/promql/series_text.h"

namespace gapless::promql::script {

// For each classic histogram among `series`, a native one with its bounds and counts.
std::vector<SeriesLine> WithCustomBuckets(const std::vector<SeriesLine>& series);

}  // namespace gapless::promql::script
