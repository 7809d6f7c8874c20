#pragma once

#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "common/query/scan.h"

namespace gapless::query {

// Writes the samples as Prometheus text, in pieces. Each series is in order of time. Stale markers
// are left out, since the format has none. So are histograms and exemplars, and a comment names
// each series of those.
absl::Status Export(store::Store& store, Query query,
                    const std::function<absl::Status(std::string_view)>& write);

// Likewise as CSV, with a row for each sample.
absl::Status ExportCsv(store::Store& store, Query query,
                       const std::function<absl::Status(std::string_view)>& write);

}  // namespace gapless::query
