#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/text_line.h"
#include "child-svc/scrape/exposition.h"

namespace gapless::child {

// The part of ReadExposition that is particular to Prometheus's text format and OpenMetrics.
absl::StatusOr<Exposition> ReadTextExposition(std::string_view body, TextDialect dialect,
                                              TargetSeries& series);

}  // namespace gapless::child
