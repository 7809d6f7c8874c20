#include "common/promql/histogram/estimates.h"

#include <algorithm>
#include <cmath>

#include "common/promql/quantile.h"
#include "common/promql/statistics.h"

namespace gapless::promql {
namespace {

using Interval = FloatHistogram::Interval;

bool HasZero(const Interval& bucket) { return bucket.lower <= 0 && bucket.upper >= 0; }

// Where the observations of one bucket are taken to be.
struct Spread {
  double ValueAt(double share) const {
    if (is_linear) return lower + (upper - lower) * share;
    return std::copysign(std::exp2(LogOf(lower) + (LogOf(upper) - LogOf(lower)) * share), lower);
  }
  double ShareBelow(double value) const {
    if (is_linear) return (value - lower) / (upper - lower);
    return (LogOf(value) - LogOf(lower)) / (LogOf(upper) - LogOf(lower));
  }
  double middle() const {
    return is_linear ? (lower + upper) / 2 : std::copysign(std::sqrt(lower * upper), lower);
  }
  static double LogOf(double value) { return std::log2(std::abs(value)); }

  double lower = 0;
  double upper = 0;
  bool is_linear = false;
};

// A bucket around zero is taken to end there, if all other buckets lie on one side.
Spread SpreadOf(const Interval& bucket, const FloatHistogram& histogram) {
  Spread spread{bucket.lower, bucket.upper, histogram.is_custom() || HasZero(bucket)};
  if (HasZero(bucket) && histogram.negative.empty() != histogram.positive.empty()) {
    (histogram.negative.empty() ? spread.lower : spread.upper) = 0;
  }
  return spread;
}

// With a sum of NaN, the count may have observations that no bucket has.
double CountInBuckets(const FloatHistogram& histogram, const std::vector<Interval>& buckets) {
  if (!std::isnan(histogram.sum)) return histogram.count;
  double count = 0;
  for (const Interval& bucket : buckets) count += bucket.count;
  return count;
}

struct Remainder {
  double count = 0;
  double middle = 0;
};

// An open bucket has no spread. All of the first counts as being at its bound, or between 0 and
// that if it is positive. All of the last counts as being beyond any limit within it.
Remainder TrimOpenBucket(Interval bucket, TrimmedEnd end, double limit) {
  const bool is_upper = end == TrimmedEnd::kUpper;
  const bool is_first = bucket.lower == -kInfinity;
  const bool is_last = bucket.upper == kInfinity;
  const bool is_whole = is_upper ? bucket.upper <= limit : bucket.lower >= limit;
  if (is_whole && is_first && is_last) return {bucket.count};
  if (is_whole && is_last) return {bucket.count, bucket.lower};
  if (is_whole) return {bucket.count, bucket.upper > 0 ? bucket.upper / 2 : bucket.upper};
  if (!(bucket.lower < limit && limit < bucket.upper) || (is_first && is_last)) return {};
  if (is_last) return is_upper ? Remainder{} : Remainder{bucket.count, limit};
  if (bucket.upper <= 0) return is_upper ? Remainder{bucket.count, limit} : Remainder{};
  if (limit < 0) return {};
  const double below = limit / bucket.upper;
  return is_upper ? Remainder{bucket.count * below, limit / 2}
                  : Remainder{bucket.count * (1 - below), (limit + bucket.upper) / 2};
}

Remainder TrimBucket(double count, Spread spread, TrimmedEnd end, double limit) {
  if (std::isinf(spread.lower) || std::isinf(spread.upper)) {
    return TrimOpenBucket({spread.lower, spread.upper, count}, end, limit);
  }
  const bool is_upper = end == TrimmedEnd::kUpper;
  if (limit <= spread.lower) return is_upper ? Remainder{} : Remainder{count, spread.middle()};
  if (limit >= spread.upper) return is_upper ? Remainder{count, spread.middle()} : Remainder{};
  if (std::isnan(limit)) return {};
  const double below = count * spread.ShareBelow(limit);
  (is_upper ? spread.upper : spread.lower) = limit;
  return {is_upper ? below : count - below, spread.middle()};
}

}  // namespace

double QuantileOf(double quantile, const FloatHistogram& histogram, Notes& notes) {
  if (const auto outside = QuantileOutOfRange(quantile)) return *outside;
  if (histogram.count == 0) return kNan;
  std::vector<Interval> buckets = histogram.Intervals();
  const bool has_nans = CountInBuckets(histogram, buckets) < histogram.count;
  // Counting from the nearer end loses less to rounding. NaN counts as the highest observation.
  const bool is_from_top = quantile >= 0.5 && !std::isnan(histogram.sum);
  if (is_from_top) std::ranges::reverse(buckets);
  const double rank = (is_from_top ? 1 - quantile : quantile) * histogram.count;
  double count = 0;
  Interval bucket;
  for (const Interval& next : buckets) {
    bucket = next;
    count += bucket.count;
    if (count >= rank) break;
  }

  Spread spread = SpreadOf(bucket, histogram);
  if (histogram.is_custom()) {
    if (bucket.lower == -kInfinity && bucket.upper <= 0) return bucket.upper;
    if (bucket.lower != -kInfinity && bucket.upper == kInfinity) return bucket.lower;
    spread.lower = bucket.lower == -kInfinity ? 0 : bucket.lower;
  }
  count = std::min(count, histogram.count);
  if (count < rank) {
    if (!std::isnan(histogram.sum)) return spread.upper;
    notes.Add(Note::kQuantileIsNan);
    return kNan;
  }
  if (has_nans) notes.Add(Note::kQuantileIsSkewed);
  return spread.ValueAt((is_from_top ? count - rank : rank - (count - bucket.count)) /
                        bucket.count);
}

double FractionOf(double lower, double upper, const FloatHistogram& histogram, Notes& notes) {
  if (histogram.count == 0 || std::isnan(lower) || std::isnan(upper)) return kNan;
  if (lower >= upper) return 0;
  const std::vector<Interval> buckets = histogram.Intervals();
  const double count = CountInBuckets(histogram, buckets);
  if (count < histogram.count) notes.Add(Note::kFractionOmitsNans);
  const auto rank_of = [&](double value) {
    double rank = 0;
    for (const Interval& bucket : buckets) {
      const Spread spread = SpreadOf(bucket, histogram);
      if (spread.lower >= value) return rank;
      if (spread.upper > value) {
        return rank + bucket.count * (spread.lower == -kInfinity ? 1 : spread.ShareBelow(value));
      }
      rank += bucket.count;
    }
    return count;
  };
  return (std::min(rank_of(upper), count) - std::min(rank_of(lower), count)) / histogram.count;
}

double VarianceOf(const FloatHistogram& histogram) {
  const double mean = histogram.sum / histogram.count;
  Sum squares;
  for (const Interval& bucket : histogram.Intervals()) {
    const Spread spread{bucket.lower, bucket.upper, histogram.is_custom() || HasZero(bucket)};
    const double distance = spread.middle() - mean;
    squares.Add(bucket.count * distance * distance);
  }
  return squares.result() / histogram.count;
}

FloatHistogram Trimmed(FloatHistogram histogram, TrimmedEnd end, double limit) {
  histogram.Compact();
  double total = 0;
  double sum = 0;
  bool has_changed = false;
  const auto trim = [&](double& count, const Spread& spread) {
    const Remainder remainder = TrimBucket(count, spread, end, limit);
    has_changed |= std::exchange(count, remainder.count) != remainder.count;
    total += remainder.count;
    sum += remainder.count * remainder.middle;
  };
  for (auto& [index, count] : histogram.positive) {
    trim(count,
         {histogram.BoundOf(int64_t{index} - 1), histogram.BoundOf(index), histogram.is_custom()});
  }
  for (auto& [index, count] : histogram.negative) {
    trim(count, {-histogram.BoundOf(index), -histogram.BoundOf(int64_t{index} - 1)});
  }
  if (histogram.zero_count > 0) {
    trim(histogram.zero_count,
         SpreadOf({-histogram.zero_threshold, histogram.zero_threshold}, histogram));
  }
  if (has_changed) {
    histogram.count = total;
    histogram.sum = sum;
    histogram.Compact();
  }
  return histogram;
}

}  // namespace gapless::promql
