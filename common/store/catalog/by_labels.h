#pragma once

#include <cstddef>
#include <memory>

#include "absl/hash/hash.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// Lets a set of charts or series be searched by their labels, without storing those again.
struct ByLabels {
  using is_transparent = void;

  static const void* Of(const Labels& labels) { return labels.identity(); }
  static const void* Of(const Series& series) { return Of(series.labels()); }
  static const void* Of(const std::unique_ptr<Chart>& chart) { return Of(chart->labels); }

  size_t operator()(const auto& key) const { return absl::Hash<const void*>()(Of(key)); }
  bool operator()(const auto& a, const auto& b) const { return Of(a) == Of(b); }
};

}  // namespace gapless::store
