#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "common/model/write_batch.h"
#include "gapless/v1/ingest.pb.h"

namespace gapless::child {

// Implements Ingest.Write. `child` is this child's name. A row without a time gets `now`.
absl::Status WriteCharts(SampleSink& sink, std::string_view child, Time now,
                         const v1::WriteRequest& request, v1::WriteResponse& response);

}  // namespace gapless::child
