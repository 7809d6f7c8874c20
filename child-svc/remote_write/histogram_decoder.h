#pragma once

#include <protozero/pbf_reader.hpp>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/histogram.h"

namespace gapless::child {

// Reads the Histogram message of either version of remote write, and sets `time`. It does not
// validate the result, and throws as protozero does.
absl::StatusOr<Histogram> DecodeHistogram(protozero::pbf_reader message, Time& time);

}  // namespace gapless::child
