#include "common/promql/histogram/float_histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "common/model/sample.h"
#include "common/promql/number_text.h"

namespace gapless::promql {
namespace {

FloatHistogram::Side SideOf(const Buckets& buckets, const Histogram& stored) {
  FloatHistogram::Side side;
  side.reserve(buckets.counts.size());
  for (const int64_t index : buckets.Indexes()) {
    side.push_back({static_cast<int32_t>(index), stored.ValueOf(buckets.counts[side.size()])});
  }
  return side;
}

bool IsFilled(const FloatHistogram::Bucket& bucket) { return bucket.count != 0; }

bool AreEqual(const FloatHistogram::Side& a, const FloatHistogram::Side& b) {
  return std::ranges::equal(a | std::views::filter(IsFilled), b | std::views::filter(IsFilled),
                            [](const auto& x, const auto& y) {
                              return x.index == y.index && ToBits(x.count) == ToBits(y.count);
                            });
}

template <typename Change>
void ChangeCounts(FloatHistogram& histogram, Change change) {
  for (double* value : {&histogram.count, &histogram.sum, &histogram.zero_count}) change(*value);
  for (auto& bucket : histogram.positive) change(bucket.count);
  for (auto& bucket : histogram.negative) change(bucket.count);
}

}  // namespace

FloatHistogram FloatHistogram::Of(const Histogram& stored) {
  return {.hint = stored.reset_hint,
          .schema = stored.schema,
          .count = stored.ValueOf(stored.count),
          .sum = stored.sum,
          .zero_count = stored.ValueOf(stored.zero_count),
          // A sender may give NaN, with which no two histograms would find a common layout.
          .zero_threshold = stored.zero_threshold > 0 ? stored.zero_threshold : 0,
          .positive = SideOf(stored.positive, stored),
          .negative = SideOf(stored.negative, stored),
          .custom_values = stored.custom_values};
}

double FloatHistogram::BoundOf(int64_t index) const {
  using Limits = std::numeric_limits<double>;
  if (is_custom()) {
    if (index < 0) return -Limits::infinity();
    return index < std::ssize(custom_values) ? custom_values[index] : Limits::infinity();
  }
  const double exponent = std::ldexp(static_cast<double>(index), -schema);
  // The bucket after this one counts the infinite observations alone.
  return exponent == Limits::max_exponent ? Limits::max() : std::exp2(exponent);
}

std::vector<FloatHistogram::Interval> FloatHistogram::Intervals() const {
  std::vector<Interval> intervals;
  intervals.reserve(negative.size() + 1 + positive.size());
  const auto inner_bound = [&](const Bucket& bucket) {
    const double bound = BoundOf(int64_t{bucket.index} - 1);
    return bound > 0 ? std::max(bound, zero_threshold) : bound;
  };
  for (auto bucket = negative.rbegin(); bucket != negative.rend(); ++bucket) {
    if (!IsFilled(*bucket)) continue;
    intervals.push_back(
        {-BoundOf(bucket->index), -inner_bound(*bucket), bucket->count, true, false});
  }
  if (zero_count > 0)
    intervals.push_back({-zero_threshold, zero_threshold, zero_count, true, true});
  for (const Bucket& bucket : positive) {
    if (!IsFilled(bucket)) continue;
    intervals.push_back({inner_bound(bucket), BoundOf(bucket.index), bucket.count,
                         is_custom() && bucket.index == 0, true});
  }
  return intervals;
}

void FloatHistogram::Compact() {
  for (Side* side : {&positive, &negative}) std::erase_if(*side, std::not_fn(IsFilled));
}

void FloatHistogram::Multiply(double factor) {
  ChangeCounts(*this, [&](double& value) { value *= factor; });
  if (factor < 0) hint = ResetHint::kGauge;
}

void FloatHistogram::Divide(double divisor) {
  if (divisor == 0) positive = negative = {};
  ChangeCounts(*this, [&](double& value) { value /= divisor; });
  if (divisor < 0) hint = ResetHint::kGauge;
}

bool FloatHistogram::Equals(const FloatHistogram& other) const {
  return schema == other.schema && ToBits(count) == ToBits(other.count) &&
         ToBits(sum) == ToBits(other.sum) && ToBits(zero_count) == ToBits(other.zero_count) &&
         zero_threshold == other.zero_threshold && custom_values == other.custom_values &&
         AreEqual(positive, other.positive) && AreEqual(negative, other.negative);
}

std::string FloatHistogram::ToText() const {
  std::string text = absl::StrCat("{count:", ShortText(count), ", sum:", ShortText(sum));
  for (const Interval& interval : Intervals()) {
    absl::StrAppend(&text, interval.has_lower ? ", [" : ", (", ShortText(interval.lower), ",",
                    ShortText(interval.upper),
                    interval.has_upper ? "]:" : "):", ShortText(interval.count));
  }
  return text + "}";
}

size_t FloatHistogram::bytes() const {
  constexpr size_t kOverheadBytes = 96;
  return sizeof(*this) + kOverheadBytes + custom_values.capacity() * sizeof(double) +
         (positive.capacity() + negative.capacity()) * sizeof(Bucket);
}

}  // namespace gapless::promql
