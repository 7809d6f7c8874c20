#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "common/promql/series.h"

namespace gapless::promql {

// The answer for a quantile outside of 0 to 1, which is the same for all data.
inline std::optional<double> QuantileOutOfRange(double quantile) {
  if (quantile >= 0 && quantile <= 1) return std::nullopt;
  return quantile * kInfinity;
}

// Between the two nearest values, of which NaN is the lowest. It reorders `values`, and needs one.
inline double QuantileOf(double quantile, std::span<double> values) {
  if (const auto outside = QuantileOutOfRange(quantile)) return *outside;
  const auto is_lower = [](double a, double b) {
    return a < b || (std::isnan(a) && !std::isnan(b));
  };
  const double rank = quantile * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<ptrdiff_t>(rank);
  std::nth_element(values.begin(), lower, values.end(), is_lower);
  const auto upper =
      lower + 1 == values.end() ? lower : std::min_element(lower + 1, values.end(), is_lower);
  const double weight = rank - std::floor(rank);
  return *lower * (1 - weight) + *upper * weight;
}

}  // namespace gapless::promql
