#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/catalog/part.h"
#include "common/store/index/block_index.h"

namespace gapless::store {

// Unsealed samples, copied out of a part and still encoded.
struct HeadCopy {
  static HeadCopy Of(const Part& part, DimensionMask wanted = kAllDimensions);
  size_t bytes() const;

  std::vector<std::pair<DimensionId, codec::SeriesBuffer>> series;
  std::shared_ptr<const codec::PayloadBuffer> payloads;  // Of a part that is not of floats.
};

// A copy of everything that a part has in `covered`, still encoded. It outlives the store's lock.
struct PartSlice {
  TimeRange covered;
  std::vector<codec::Block>
      blocks;  // In order. The first and the last may reach outside `covered`.
  HeadCopy head;

  // The memory that it takes, roughly.
  size_t bytes() const;
  Columns DecodeHead(DimensionMask wanted = kAllDimensions) const;
  absl::StatusOr<Columns> Decode(DimensionMask wanted = kAllDimensions) const;
  // Gives the same samples, those of each series in order, but mostly as one block has them. That
  // spares their copying, and they stay in the processor's cache.
  absl::Status DecodeInPieces(DimensionMask wanted,
                              absl::FunctionRef<absl::Status(const Column&)> take) const;
};

// A read stops at the first block past either figure, but takes at least one block.
struct ReadBudget {
  size_t bytes = codec::kMaxBlockBytes;
  size_t samples = codec::kMaxBlockSamples;  // By weight.
  // If set, the read leaves out each block whose range it does not take.
  std::function<bool(TimeRange)> wants_block;
};

// ChildStore::Read without the head's samples. `sealed` and `head` are the part's.
absl::StatusOr<PartSlice> ReadBlocks(const BlockReader& reader, PartId part, TimeRange sealed,
                                     TimeRange head, TimeRange range, Time limit,
                                     const ReadBudget& budget);

}  // namespace gapless::store
