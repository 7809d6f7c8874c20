#include "common/promql/histogram/algebra.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <utility>

#include "common/promql/statistics.h"

namespace gapless::promql {
namespace {

using Side = FloatHistogram::Side;

// A layout is a histogram of which only the schema and the bounds count.
bool HaveSameLayout(const FloatHistogram& a, const FloatHistogram& b) {
  return a.schema == b.schema && a.zero_threshold == b.zero_threshold &&
         a.custom_values == b.custom_values;
}

// The least threshold from `threshold` on that cuts through no filled bucket.
double UncutThreshold(const FloatHistogram& histogram, double threshold) {
  if (threshold == histogram.zero_threshold) return threshold;
  for (const Side* side : {&histogram.positive, &histogram.negative}) {
    for (const auto& [index, count] : *side) {
      if (histogram.BoundOf(int64_t{index} - 1) >= threshold) break;
      if (count != 0) threshold = std::max(threshold, histogram.BoundOf(index));
    }
  }
  return threshold;
}

FloatHistogram CommonLayout(const FloatHistogram& a, const FloatHistogram& b) {
  FloatHistogram layout{.schema = std::min(a.schema, b.schema),
                        .zero_threshold = std::max(a.zero_threshold, b.zero_threshold)};
  std::ranges::set_intersection(a.custom_values, b.custom_values,
                                std::back_inserter(layout.custom_values));
  for (double& threshold = layout.zero_threshold;;) {
    const double uncut = UncutThreshold(b, UncutThreshold(a, threshold));
    if (!(uncut > threshold)) return layout;
    threshold = uncut;
  }
}

// Each bucket of `histogram` must lie within one of `layout`.
FloatHistogram InLayout(const FloatHistogram& histogram, const FloatHistogram& layout) {
  FloatHistogram result{histogram.hint, layout.schema,        histogram.count,
                        histogram.sum,  histogram.zero_count, layout.zero_threshold};
  result.custom_values = layout.custom_values;
  const bool widens_zero = layout.zero_threshold != histogram.zero_threshold;
  const auto index_in_layout = [&](int32_t index) -> int64_t {
    if (!layout.is_custom())
      return ((int64_t{index} - 1) >> (histogram.schema - layout.schema)) + 1;
    return std::ranges::lower_bound(layout.custom_values, histogram.BoundOf(index)) -
           layout.custom_values.begin();
  };
  for (const auto side : {&FloatHistogram::positive, &FloatHistogram::negative}) {
    Side& merged = result.*side;
    for (const auto& [index, count] : histogram.*side) {
      if (widens_zero && histogram.BoundOf(int64_t{index} - 1) < layout.zero_threshold) {
        result.zero_count += count;
        continue;
      }
      const auto target = static_cast<int32_t>(index_in_layout(index));
      if (merged.empty() || merged.back().index != target) merged.push_back({target});
      merged.back().count += count;
    }
  }
  return result;
}

// Calls `visit` for each index of either side, with the two counts.
template <typename Visit>
void ZipSides(const Side& a, const Side& b, Visit visit) {
  for (auto x = a.begin(), y = b.begin(); x != a.end() || y != b.end();) {
    const bool has_x = y == b.end() || (x != a.end() && x->index <= y->index);
    const bool has_y = x == a.end() || (y != b.end() && y->index <= x->index);
    visit(has_x ? x->index : y->index, has_x ? x->count : 0, has_y ? y->count : 0);
    if (has_x) ++x;
    if (has_y) ++y;
  }
}

ResetHint CommonHint(ResetHint a, ResetHint b) {
  if (a == ResetHint::kGauge || b == ResetHint::kGauge) return ResetHint::kGauge;
  return a == b ? a : ResetHint::kUnknown;
}

// Combines each count of one with that of the other.
template <typename Combine>
FloatHistogram Zip(const FloatHistogram& a, const FloatHistogram& b, Combine combine) {
  if (!HaveSameLayout(a, b)) {
    const FloatHistogram layout = CommonLayout(a, b);
    return Zip(InLayout(a, layout), InLayout(b, layout), combine);
  }
  FloatHistogram result{CommonHint(a.hint, b.hint),          a.schema,
                        combine(a.count, b.count),           combine(a.sum, b.sum),
                        combine(a.zero_count, b.zero_count), a.zero_threshold};
  result.custom_values = a.custom_values;
  for (const auto side : {&FloatHistogram::positive, &FloatHistogram::negative}) {
    (result.*side).reserve(std::max((a.*side).size(), (b.*side).size()));
    ZipSides(a.*side, b.*side, [&](int32_t index, double x, double y) {
      (result.*side).push_back({index, combine(x, y)});
    });
  }
  return result;
}

// They have the same layout.
bool HasLess(const FloatHistogram& earlier, const FloatHistogram& later) {
  bool has_less = later.zero_count < earlier.zero_count;
  for (const auto side : {&FloatHistogram::positive, &FloatHistogram::negative}) {
    ZipSides(earlier.*side, later.*side,
             [&](int32_t /*index*/, double before, double now) { has_less |= now < before; });
  }
  return has_less;
}

bool HasInfinity(const FloatHistogram& histogram) {
  const auto is_infinite = [](const auto& bucket) { return std::isinf(bucket.count); };
  return std::isinf(histogram.count) || std::isinf(histogram.sum) ||
         std::isinf(histogram.zero_count) || std::ranges::any_of(histogram.positive, is_infinite) ||
         std::ranges::any_of(histogram.negative, is_infinite);
}

}  // namespace

FloatHistogram Plus(const FloatHistogram& a, const FloatHistogram& b, Notes& notes) {
  if (a.custom_values != b.custom_values) notes.Add(Note::kBoundsReconciledInAddition);
  return Zip(a, b, std::plus());
}

FloatHistogram Minus(const FloatHistogram& a, const FloatHistogram& b, Notes& notes) {
  if (a.custom_values != b.custom_values) notes.Add(Note::kBoundsReconciledInSubtraction);
  FloatHistogram difference = Zip(a, b, std::minus());
  difference.hint = ResetHint::kGauge;
  return difference;
}

FloatHistogram WithSchemaUpTo(FloatHistogram histogram, int32_t schema) {
  if (histogram.schema <= schema) return histogram;
  return InLayout(histogram, {.schema = schema, .zero_threshold = histogram.zero_threshold});
}

bool ResetsCollide(const FloatHistogram& a, const FloatHistogram& b) {
  return std::min(a.hint, b.hint) == ResetHint::kYes && std::max(a.hint, b.hint) == ResetHint::kNo;
}

bool WasReset(const FloatHistogram& earlier, const FloatHistogram& later) {
  if (later.hint == ResetHint::kYes || later.hint == ResetHint::kNo) {
    return later.hint == ResetHint::kYes;
  }
  if (later.count < earlier.count || !AreCompatible(earlier, later)) return true;
  if (HaveSameLayout(earlier, later)) return HasLess(earlier, later);
  // Between resets, exponential buckets only ever get coarser.
  const FloatHistogram layout = CommonLayout(earlier, later);
  if (!later.is_custom() && !HaveSameLayout(layout, later)) return true;
  return HasLess(InLayout(earlier, layout), InLayout(later, layout));
}

void HistogramSum::Add(const FloatHistogram& histogram, Notes& notes) {
  has_reset_ |= histogram.hint == ResetHint::kYes;
  has_continuation_ |= histogram.hint == ResetHint::kNo;
  if (count_++ == 0) {
    sum_ = histogram;
    lost_ = InLayout({.schema = sum_.schema}, sum_);
    return;
  }
  is_mixed_ |= !AreCompatible(sum_, histogram);
  if (is_mixed_) return notes.Add(Note::kMixedSchemas);
  if (sum_.custom_values != histogram.custom_values)
    notes.Add(Note::kBoundsReconciledInAggregation);

  FloatHistogram next = Zip(sum_, histogram, [&](double a, double b) { return a + b * scale_; });
  if (scale_ == 1 && HasInfinity(next)) {
    scale_ = kOverflowScale;
    sum_.Multiply(scale_);
    lost_.Multiply(scale_);
    next = Zip(sum_, histogram, [&](double a, double b) { return a + b * scale_; });
  }
  if (!HaveSameLayout(lost_, next)) lost_ = InLayout(lost_, next);
  lost_ =
      Zip(lost_, Zip(sum_, histogram, [&](double a, double b) { return LostInSum(a, b * scale_); }),
          std::plus());
  sum_ = std::move(next);
}

std::optional<FloatHistogram> HistogramSum::DividedBy(double divisor, Notes& notes) const {
  if (is_mixed_) return std::nullopt;
  if (has_reset_ && has_continuation_) notes.Add(Note::kResetsCollideInAggregation);
  FloatHistogram result = Zip(sum_, lost_, [&](double sum, double lost) {
    return (sum / divisor + lost / divisor) / scale_;
  });
  result.hint = sum_.hint;
  result.Compact();
  return result;
}

}  // namespace gapless::promql
