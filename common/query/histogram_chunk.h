#pragma once

#include <string>

#include "common/base/time.h"
#include "common/model/histogram.h"

namespace gapless::query {

// Prometheus's chunk for one histogram, of whole or of float counts as that has them. The samples
// of a longer chunk would all need the same buckets, and so could not be given as they were stored.
std::string EncodeHistogramChunk(Time time, const Histogram& histogram);

}  // namespace gapless::query
