#pragma once

#include <cstdint>

#include "common/base/raw.h"

namespace gapless::promql {

// What a calculation has met, and the answer should mention. Annotations has the words.
enum class Note : uint8_t {
  kMixedTypes,
  kMixedTypesInAggregation,
  kMixedSchemas,
  kMixedClassicAndNative,
  kNotCounter,
  kNotGauge,
  kResetsCollideInAddition,
  kResetsCollideInSubtraction,
  kResetsCollideInAggregation,
  kIncompatibleLayouts,
  kFloatWithFloat,
  kFloatWithHistogram,
  kHistogramWithFloat,
  kHistogramWithHistogram,
  kBoundsReconciledInAddition,
  kBoundsReconciledInSubtraction,
  kBoundsReconciledInAggregation,
  kHistogramsIgnoredInRange,
  kHistogramsIgnoredInAggregation,
  kPerhapsNoCounter,
  kForcedToRise,
  kQuantileIsNan,
  kQuantileIsSkewed,
  kFractionOmitsNans,
};

// A set of them, which is cheap enough to add to at each step.
class Notes {
 public:
  void Add(Note note) { bits_ |= uint32_t{1} << Raw(note); }
  bool Has(Note note) const { return (bits_ >> Raw(note) & 1) != 0; }
  bool empty() const { return bits_ == 0; }

 private:
  uint32_t bits_ = 0;
};

}  // namespace gapless::promql
