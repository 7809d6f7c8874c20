#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/verify/comparison.h"

namespace gapless::verify {

inline constexpr size_t kMaxListedUncompared = 1000;

enum class SealUse : uint8_t {
  kNone,      // For a store that keeps no samples.
  kFallback,  // For what the source cannot answer.
  kFirst,     // The source is asked only for the time after the last seal, which spares it a scan.
};

struct Verification : Comparison {
  uint64_t sealed_samples = 0;
  uint64_t corrected = 0;
  uint64_t bytes_exchanged = 0;
};

// Verifies a copy by its source and by its seals. It fails if the source is away and there is no
// seal in the range.
absl::StatusOr<Verification> Verify(store::Store& store, Peers& peers, const ComparisonScope& scope,
                                    const ComparisonOptions& options, SealUse seal_use);

}  // namespace gapless::verify
