#pragma once

#include <cstddef>
#include <span>

#include "common/promql/notes.h"
#include "common/promql/series.h"

namespace gapless::promql {

// The samples of one series that a function of a range sees at one step. There is at least one.
struct Window {
  size_t size() const { return floats.size() + histograms.size(); }
  bool ends_in_histogram() const {
    return !histograms.empty() && (floats.empty() || floats.back().time < histograms.back().time);
  }

  std::span<const Point> floats;
  std::span<const HistogramPoint> histograms;
  // If set, no float is NaN or below the one before it. That spares most counters a pass.
  bool is_rising = false;
  TimeRange range;
  Time step_time;        // Which `offset` and `@` do not move.
  double parameter = 0;  // The function's scalar argument.
  Budget* budget = nullptr;
};

inline double ValueOf(const Point& point) { return FromBits(point.bits); }
inline double ToSeconds(Millis duration) { return static_cast<double>(duration.count()) / 1000; }

// Turns each window of a series into a value.
struct Reduction {
  Value (*reduce)(const Window& window, Notes& notes) = nullptr;
  const StepArray<Number>* parameters = nullptr;
  // Notes a series that has given floats, unless its name is that of a counter.
  bool expects_counter = false;
};

}  // namespace gapless::promql
