#pragma once

#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/format/derived_records.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

// The block table is in order of time, which suits writing and expiry. The block index has an entry
// for each block in order of part, which suits reading. The blocks of a part never overlap.
namespace gapless::store {

class BlockReader {
 public:
  // In `holes`, the table may lack a block that the index has.
  BlockReader(tables::Reader& tables, ChildId child, std::span<const tables::KeyRange> holes = {})
      : tables_(tables), child_(child), holes_(holes) {}

  // Visits the blocks of a part that overlap `range`, in order, while `visit` returns true. That
  // must read nothing itself.
  absl::Status ForEach(PartId part, TimeRange range,
                       absl::FunctionRef<bool(const BlockEntry&)> visit) const;
  absl::StatusOr<std::optional<BlockEntry>> First(PartId part, TimeRange range) const;
  // The last that ends within `range`.
  absl::StatusOr<std::optional<BlockEntry>> Last(PartId part, TimeRange range) const;

  // Nothing for a block that was lost in a hole.
  absl::StatusOr<std::optional<codec::Block>> Read(PartId part, const BlockEntry& entry) const;
  absl::StatusOr<Columns> Decode(PartId part, const BlockEntry& entry,
                                 DimensionMask wanted = kAllDimensions) const;

 private:
  tables::Reader& tables_;
  const ChildId child_;
  const std::span<const tables::KeyRange> holes_;
};

// Each stages both the block and its entry.
void PutBlock(tables::WriteBuffer& buffer, ChildId child, PartId part, codec::Block block);
void DeleteBlock(tables::WriteBuffer& buffer, ChildId child, PartId part, TimeRange range);

// For a block that is in the table already.
void PutBlockEntry(tables::WriteBuffer& buffer, ChildId child, PartId part,
                   const codec::Block& block);

}  // namespace gapless::store
