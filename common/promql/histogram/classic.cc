#include "common/promql/histogram/classic.h"

#include <algorithm>
#include <cmath>

#include "common/promql/quantile.h"

namespace gapless::promql {
namespace {

// Counts that differ by less than this share of their sum differ only by the rounding of a rate.
constexpr double kRoundingShare = 1e-12;

}  // namespace

void ClassicHistogram::Add(double bound, double count) {
  // Two texts may name one bound, as "1" and "1.0" do.
  if (!buckets_.empty() && buckets_.back().bound == bound) {
    buckets_.back().count += count;
  } else {
    buckets_.push_back({bound, count});
  }
}

void ClassicHistogram::ForceToRise(Notes& notes) {
  double before = buckets_.front().count;
  for (auto& [bound, count] : buckets_) {
    if (std::abs(count - before) < kRoundingShare * (std::abs(count) + std::abs(before))) {
      count = before;
    } else if (count < before) {
      count = before;
      notes.Add(Note::kForcedToRise);
    }
    before = count;
  }
}

double ClassicHistogram::Quantile(double quantile, Notes& notes) {
  if (const auto outside = QuantileOutOfRange(quantile)) return *outside;
  if (buckets_.back().bound != kInfinity) return kNan;
  ForceToRise(notes);
  if (buckets_.size() < 2 || buckets_.back().count == 0) return kNan;
  const double rank = quantile * buckets_.back().count;
  const auto last = buckets_.end() - 1;
  const auto found = std::partition_point(
      buckets_.begin(), last, [&](const Bucket& bucket) { return !(bucket.count >= rank); });
  if (found == last) return (last - 1)->bound;
  if (found == buckets_.begin() && found->bound <= 0) return found->bound;
  const Bucket below = found == buckets_.begin() ? Bucket{} : *(found - 1);
  return below.bound +
         (found->bound - below.bound) * ((rank - below.count) / (found->count - below.count));
}

double ClassicHistogram::RankOf(double value) const {
  Bucket below{.bound = buckets_.front().bound > 0 ? 0 : -kInfinity};
  for (const Bucket& bucket : buckets_) {
    if (below.bound >= value) return below.count;
    if (bucket.bound > value) {
      if (below.bound == -kInfinity) return bucket.count;
      return below.count +
             (bucket.count - below.count) * (value - below.bound) / (bucket.bound - below.bound);
    }
    below = bucket;
  }
  return below.count;
}

double ClassicHistogram::Fraction(double lower, double upper) const {
  const auto [bound, count] = buckets_.back();
  if (bound != kInfinity || count == 0 || std::isnan(lower) || std::isnan(upper)) return kNan;
  if (lower >= upper) return 0;
  return (std::min(RankOf(upper), count) - std::min(RankOf(lower), count)) / count;
}

}  // namespace gapless::promql
