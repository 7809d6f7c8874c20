#pragma once

#include <optional>
#include <string>

#include "common/base/time.h"

namespace gapless::promql::script {

// The query with `@ time` on each selector and subquery that needs it, so that it gives its answer
// of `time` whenever it is evaluated. Nothing if it calls a function of the evaluation's time.
std::optional<std::string> PinnedQuery(const std::string& query, Time time);

}  // namespace gapless::promql::script
