#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "common/model/fingerprint.h"
#include "common/store/child_store.h"

// Fingerprints of which series have samples at which times. The block index gives most of one, and
// no value of a block is decoded.
namespace gapless::store {

absl::StatusOr<Fingerprint> FingerprintOf(const ChildStore& child, const Part& part,
                                          TimeRange range, DimensionMask series = kAllDimensions);

// Of series of one chart. Those whose part the store no longer has add nothing.
absl::StatusOr<Fingerprint> FingerprintOf(const ChildStore& child,
                                          std::span<const SeriesRef> series, TimeRange range);

// The first block of `part` that overlaps `range`, or else its head if that does.
absl::StatusOr<TimeRange> FirstHeldIn(const ChildStore& child, const Part& part, TimeRange range);

}  // namespace gapless::store
