#pragma once

#include <memory>
#include <vector>

#include "common/model/sample.h"

namespace gapless::promql {

struct FloatHistogram;
using HistogramPtr = std::shared_ptr<const FloatHistogram>;

struct HistogramPoint {
  Time time;
  HistogramPtr histogram;
};

// Samples of one series. Each list is in order of time, and no time is in both.
struct Samples {
  bool empty() const { return floats.empty() && histograms.empty(); }

  std::vector<Point> floats;
  std::vector<HistogramPoint> histograms;
};

}  // namespace gapless::promql
