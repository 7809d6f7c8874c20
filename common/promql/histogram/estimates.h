#pragma once

#include "common/promql/histogram/float_histogram.h"
#include "common/promql/notes.h"

// What a native histogram says of its observations. Within an exponential bucket they are taken to
// be spread evenly on a logarithmic scale, and within any other on a linear one.
namespace gapless::promql {

double QuantileOf(double quantile, const FloatHistogram& histogram, Notes& notes);
// The share of the observations between two values.
double FractionOf(double lower, double upper, const FloatHistogram& histogram, Notes& notes);
double VarianceOf(const FloatHistogram& histogram);

enum class TrimmedEnd : bool { kLower, kUpper };
// Without the observations beyond `limit`. If any go, the sum is estimated from the rest.
FloatHistogram Trimmed(FloatHistogram histogram, TrimmedEnd end, double limit);

}  // namespace gapless::promql
