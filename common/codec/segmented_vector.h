#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gapless::codec {

// A vector that grows without ever moving more than a segment. One that moved whole would be in
// memory twice meanwhile, and leave the heap a hole of its old size.
template <typename T>
class SegmentedVector {
 public:
  static constexpr size_t kSegmentSize = 1024;

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return segments_[index / kSegmentSize][index % kSegmentSize]; }
  const T& operator[](size_t index) const {
    return segments_[index / kSegmentSize][index % kSegmentSize];
  }
  const T& back() const { return segments_.back().back(); }

  // It ends references into the last segment.
  T& emplace_back() {
    if (size_ % kSegmentSize == 0) segments_.emplace_back();
    std::vector<T>& last = segments_.back();
    // A parent holds many of these, so they grow by an eighth and do not double.
    if (last.size() == last.capacity()) {
      last.reserve(std::min(last.size() + size_ / 8 + 16, kSegmentSize));
    }
    ++size_;
    return last.emplace_back();
  }

 private:
  std::vector<std::vector<T>> segments_;
  size_t size_ = 0;
};

}  // namespace gapless::codec
