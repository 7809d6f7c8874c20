#pragma once

#include <cmath>

#include "common/promql/grouping.h"

namespace gapless::promql {

struct Ranked {
  double value = 0;
  const Labels* labels = nullptr;
};

// The order of sort and topk. NaN comes last in both directions. The labels settle a tie, so that
// every parent gives the same answer.
struct Ranking {
  bool operator()(const Ranked& a, const Ranked& b) const {
    if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(b.value);
    if (a.value == b.value || std::isnan(a.value)) return IsBefore(*a.labels, *b.labels);
    return is_falling ? a.value > b.value : a.value < b.value;
  }

  bool is_falling = false;
};

}  // namespace gapless::promql
