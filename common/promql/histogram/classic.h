#pragma once

#include <vector>

#include "common/promql/notes.h"

namespace gapless::promql {

// The buckets of a classic histogram at one step. Within a bucket, the observations are taken to be
// spread evenly. The first bucket starts at 0 if its bound is positive.
class ClassicHistogram {
 public:
  // In rising order of bound. `count` has all observations up to the bound.
  void Add(double bound, double count);
  void Clear() { buckets_.clear(); }
  bool empty() const { return buckets_.empty(); }

  // It first raises each count that is below the one before it.
  double Quantile(double quantile, Notes& notes);
  double Fraction(double lower, double upper) const;

 private:
  struct Bucket {
    double bound = 0;
    double count = 0;
  };

  void ForceToRise(Notes& notes);
  double RankOf(double value) const;

  std::vector<Bucket> buckets_;
};

}  // namespace gapless::promql
