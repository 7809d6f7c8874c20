#include "common/model/histogram.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/bucket_spans.h"
#include "common/model/sample.h"

namespace gapless {
namespace {

constexpr int32_t kMinReservedSchema = -9;
constexpr int32_t kMaxReservedSchema = 52;

template <typename... Parts>
absl::Status BadHistogram(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("a histogram ", parts...));
}

absl::Status CheckBuckets(const Buckets& buckets, const char* side) {
  int64_t end = 0;
  for (const BucketSpan& span : buckets.spans) {
    if (span.offset < 0 && &span != buckets.spans.data()) {
      return BadHistogram("has a ", side, " span that goes backwards");
    }
    end += int64_t{span.offset} + span.length;
    if (end > INT32_MAX) return BadHistogram("has a ", side, " bucket whose index is too large");
  }
  const uint64_t length = CountBuckets(buckets.spans);
  if (length == buckets.counts.size()) return absl::OkStatus();
  return BadHistogram("has ", buckets.counts.size(), " ", side, " buckets, but spans for ", length);
}

absl::Status CheckCustomBounds(const Histogram& histogram) {
  const std::vector<double>& bounds = histogram.custom_values;
  if (histogram.zero_count != 0 || histogram.zero_threshold != 0 ||
      !histogram.negative.spans.empty()) {
    return BadHistogram("with custom bounds cannot have a zero bucket or negative ones");
  }
  const auto is_no_bound = [](double bound) { return !(bound < HUGE_VAL); };
  if (std::ranges::any_of(bounds, is_no_bound) ||
      std::ranges::adjacent_find(bounds, std::greater_equal<>()) != bounds.end()) {
    return BadHistogram("needs custom bounds that rise, and stay below +Inf");
  }
  int64_t end = 0;
  for (const BucketSpan& span : histogram.positive.spans) {
    end += int64_t{span.offset} + span.length;
    if (span.offset < 0 || std::cmp_greater(end, bounds.size() + 1)) {
      return BadHistogram("has a bucket outside its ", bounds.size(), " custom bounds");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCounts(const Histogram& histogram) {
  absl::uint128 total = histogram.zero_count;
  bool has_negative = histogram.ValueOf(histogram.zero_count) < 0;
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    for (const uint64_t count : side->counts) {
      total += count;
      // The wire has whole counts as signed steps.
      has_negative |= histogram.is_float ? FromBits(count) < 0 : count > INT64_MAX;
    }
  }
  if (has_negative) return BadHistogram("has a bucket with a negative count");
  // An observation of NaN counts, but falls into no bucket. Floats need not add up exactly.
  if (histogram.is_float || total == histogram.count ||
      (std::isnan(histogram.sum) && total < histogram.count)) {
    return absl::OkStatus();
  }
  return BadHistogram("has the count ", histogram.count, ", but ", static_cast<double>(total),
                      " observations in its buckets");
}

Buckets Reduced(const Buckets& buckets, int32_t steps, bool is_float) {
  BucketsBuilder reduced;
  const std::vector<int64_t> indexes = buckets.Indexes();
  for (size_t i = 0; i < indexes.size(); ++i) {
    const int64_t index = ((indexes[i] - 1) >> steps) + 1;
    const uint64_t count = buckets.counts[i];
    if (reduced.HasPassed(index)) {
      uint64_t& merged = reduced.last();
      merged = is_float ? ToBits(FromBits(merged) + FromBits(count)) : merged + count;
    } else {
      reduced.Add(index, count);
    }
  }
  return std::move(reduced).Finish();
}

}  // namespace

std::vector<int64_t> Buckets::Indexes() const {
  std::vector<int64_t> indexes;
  indexes.reserve(counts.size());
  int64_t next = 0;
  for (const BucketSpan& span : spans) {
    next += span.offset;
    for (uint32_t i = 0; i < span.length && indexes.size() < counts.size(); ++i) {
      indexes.push_back(next++);
    }
  }
  return indexes;
}

double Histogram::ValueOf(uint64_t a_count) const {
  return is_float ? FromBits(a_count) : static_cast<double>(a_count);
}

absl::Status Histogram::Validate() const {
  const size_t size =
      std::max({positive.counts.size() + negative.counts.size(),
                positive.spans.size() + negative.spans.size(), custom_values.size()});
  if (size > kMaxBuckets) {
    return BadHistogram("has ", size, " buckets, spans or bounds, and the limit is ", kMaxBuckets);
  }
  GAPLESS_RETURN_IF_ERROR(CheckBuckets(positive, "positive"));
  GAPLESS_RETURN_IF_ERROR(CheckBuckets(negative, "negative"));
  if (schema == kCustomBucketsSchema) {
    GAPLESS_RETURN_IF_ERROR(CheckCustomBounds(*this));
  } else if (schema < kMinReservedSchema || schema > kMaxReservedSchema) {
    return BadHistogram("has the unknown schema ", schema);
  } else if (!custom_values.empty()) {
    return BadHistogram("with an exponential schema cannot have custom bounds");
  }
  return CheckCounts(*this);
}

void Histogram::ReduceTo(int32_t lower_schema) {
  const int32_t steps = std::min(schema - lower_schema, 62);
  positive = Reduced(positive, steps, is_float);
  negative = Reduced(negative, steps, is_float);
  schema = lower_schema;
}

}  // namespace gapless
