#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "common/model/histogram.h"

namespace gapless {

// How many buckets the spans stand for.
inline uint64_t CountBuckets(std::span<const BucketSpan> spans) {
  uint64_t buckets = 0;
  for (const BucketSpan& span : spans) buckets += span.length;
  return buckets;
}

// Makes the spans of buckets that come by rising index.
class BucketsBuilder {
 public:
  // Up to `max_empty` missing buckets are filled in as empty ones, rather than begin a span.
  explicit BucketsBuilder(int max_empty = 0) : max_empty_(max_empty) {}

  // `index` is above the last, by no more than fits a span's offset.
  void Add(int64_t index, uint64_t count) {
    if (buckets_.spans.empty() || index - end_ > max_empty_) {
      buckets_.spans.push_back({static_cast<int32_t>(index - end_), 0});
      end_ = index;
    }
    for (; end_ <= index; ++end_) {
      buckets_.counts.push_back(end_ == index ? count : 0);
      ++buckets_.spans.back().length;
    }
  }

  size_t size() const { return buckets_.counts.size(); }
  bool HasPassed(int64_t index) const { return size() > 0 && index < end_; }
  uint64_t& last() { return buckets_.counts.back(); }

  Buckets Finish() && { return std::move(buckets_); }

 private:
  int max_empty_;
  Buckets buckets_;
  int64_t end_ = 0;  // The index after the last bucket.
};

}  // namespace gapless
