#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/scrape/exposition.h"

namespace gapless::child {

// The part of ReadExposition that is particular to Prometheus's protobuf format.
absl::StatusOr<Exposition> ReadProtobufExposition(std::string_view body, TargetSeries& series);

}  // namespace gapless::child
