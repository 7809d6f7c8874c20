#pragma once

#include <functional>

#include "common/http/http.h"

namespace gapless {

// Inflates the gzip members that `source` writes, a bounded piece at a time. A stream that is
// damaged or ends early is an error.
absl::Status Gunzip(const std::function<absl::Status(const ByteSink&)>& source,
                    const ByteSink& sink);

}  // namespace gapless
