#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/catalog/part.h"
#include "common/store/index/block_index.h"

namespace gapless::store {

// A block of fewer rows is mostly overhead, so the next seal beside it takes it in.
inline constexpr size_t kFragmentRows = 256;

// The sealed samples of one child. Reads see what the pending commit has written.
class BlockTable {
 public:
  // `holes` are as for BlockReader.
  BlockTable(tables::WriteBuffer& buffer, ChildId child, const std::vector<tables::KeyRange>& holes)
      : buffer_(buffer), child_(child), holes_(holes) {}

  BlockReader reader() const { return {buffer_, child_, holes_}; }
  // The first block of `part` that overlaps `range`.
  absl::StatusOr<std::optional<BlockEntry>> First(const Part& part, TimeRange range) const {
    return reader().First(part.id(), range.Intersect(part.sealed()));
  }

  // The keys before the child's first block. All that they still take on the disk is garbage.
  absl::StatusOr<tables::KeyRange> DeadKeys() const;
  // The first bucket from that of `time` on in which any block starts, with the ranges and sizes of
  // the first `count` of those.
  struct Glimpse {
    TimeRange bucket;
    std::vector<std::pair<TimeRange, size_t>> blocks;
  };
  absl::StatusOr<Glimpse> Peek(Time time, size_t count) const;
  // Of the blocks that start in the buckets that overlap `range`.
  uint64_t EstimateBytes(TimeRange range) const;

  // Of the blocks that it has stored since it was made.
  uint64_t put_bytes() const { return put_bytes_; }

  // Stores a block that overlaps no other.
  void Put(Part& part, codec::Block block);
  // Returns the block's key.
  tables::KeyRange Delete(Part& part, const BlockEntry& entry);
  // Stores the part's whole head as of `revision`, rewriting the blocks around its samples.
  absl::Status Seal(Part& part, const Columns& head, Revision revision);

  static void NoteRemovedUntil(Part& part, Time time);
  static void SetThinning(Part& part, Thinning thinning) {
    part.SetExtra(&Part::Extras::thinning, thinning);
  }
  void Clear() { buffer_.DeleteRange(BlockKey::All(child_)); }

  // Takes what was read from the disk, or what a repair has counted there.
  static void Load(Part& part, TimeRange sealed, uint64_t samples, uint64_t bytes,
                   Revision revision);

 private:
  // Stores the first of the samples in `range`, and gives the time up to which it has.
  absl::StatusOr<Time> SealSome(Part& part, const Columns& head, TimeRange range);

  tables::WriteBuffer& buffer_;
  const ChildId child_;
  const std::vector<tables::KeyRange>& holes_;
  uint64_t put_bytes_ = 0;
};

}  // namespace gapless::store
