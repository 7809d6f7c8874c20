#pragma once

#include <cstddef>

#include "common/model/sample.h"
#include "common/store/catalog/part.h"

namespace gapless {

// The unsealed samples of one child, which sit in its parts' dimensions and in the log.
class Head {
 public:
  // Adds a sample that the store does not have.
  void Append(Part& part, Dimension& dimension, Point point) {
    const size_t old_bytes = dimension.head.heap_bytes();
    series_ += dimension.head.empty() ? 1 : 0;
    dimension.head.Append(point);
    bytes_ += dimension.head.heap_bytes() - old_bytes;
    part.head = part.head.Hull(TimeRange::Closed(point.time, point.time));
    ++part.head_samples;
    ++samples_;
  }

  void Clear(Part& part);

  static Columns Decode(const Part& part, TimeRange range, DimensionMask wanted = kAllDimensions);

  size_t series() const { return series_; }
  size_t samples() const { return samples_; }
  size_t bytes() const { return bytes_; }

 private:
  size_t series_ = 0;
  size_t samples_ = 0;
  size_t bytes_ = 0;
};

}  // namespace gapless
