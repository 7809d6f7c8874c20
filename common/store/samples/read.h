#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/child_store.h"

namespace gapless {

// A copy of everything that a part has in `covered`, still encoded. It outlives the transaction.
struct PartSlice {
  TimeRange covered;
  std::vector<Block> blocks;  // In order. The first and the last may reach outside `covered`.
  std::vector<std::pair<DimensionId, SeriesBuffer>> head;

  // The memory that it takes, roughly.
  size_t bytes() const;
  Columns DecodeHead(DimensionMask wanted = kAllDimensions) const;
  absl::StatusOr<Columns> Decode(DimensionMask wanted = kAllDimensions) const;
};

// A read stops at the first block past either figure, but takes at least one block.
struct ReadBudget {
  size_t bytes = kMaxBlockBytes;
  size_t samples = kMaxBlockSamples;
};

// Reads from the start of `range`. The slice ends just before the first data that it leaves out,
// so it may run past `range`, but never past `limit`.
absl::StatusOr<PartSlice> ReadPart(ChildStore& child, Part& part, TimeRange range, Time limit,
                                   ReadBudget budget = {});

}  // namespace gapless
