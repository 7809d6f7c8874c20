#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/catalog/part.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless {

// The samples of each bucket that has any, in order.
std::vector<Columns> SplitByBucket(Columns columns);

// The sealed samples of one part. Its blocks never overlap in time.
class PartBlocks {
 public:
  PartBlocks(WriteBuffer& buffer, ChildId child, Part& part)
      : buffer_(buffer), child_(child), part_(part) {}

  // The first block that overlaps `range`.
  absl::StatusOr<std::optional<Block>> First(TimeRange range) const;

  // Stores a block that lies in one bucket and overlaps no other.
  void Put(Block block);

  // Stores samples that no block has yet, rewriting the blocks around them.
  absl::Status Add(Columns columns);

 private:
  absl::Status AddToBucket(Columns columns);

  WriteBuffer& buffer_;
  ChildId child_;
  Part& part_;
};

}  // namespace gapless
