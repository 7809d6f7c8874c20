#pragma once

#include <compare>
#include <string>
#include <utility>
#include <vector>

#include "common/model/sample.h"
#include "common/model/series_name.h"

namespace gapless::forward {

// Names a series in any store. Without labels, it stands for all series of the child.
struct SeriesKey {
  // They point into this object.
  std::vector<Label> labels() const { return OutgoingLabels(name.chart, name.dimension, child); }
  ValueKind kind() const { return KindOf(name.dimension); }

  std::string child;
  SeriesName name;

  friend auto operator<=>(const SeriesKey&, const SeriesKey&) = default;

  template <typename H>
  friend H AbslHashValue(H state, const SeriesKey& key) {
    return H::combine(std::move(state), key.child, key.name);
  }
};

// Some samples of one series.
struct SeriesRun {
  SeriesKey series;
  std::vector<Point> points;  // In strictly rising order of time.
  Payloads payloads;
  // The receiver has refused several samples just before these.
  bool follows_refusals = false;
};

}  // namespace gapless::forward
