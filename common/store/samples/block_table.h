#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/catalog/part.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless::store {

// The samples of each bucket that has any, in order.
std::vector<Columns> SplitByBucket(Columns columns);

// Gives the first entry of the block table at or after a key.
using SeekBlock = absl::FunctionRef<absl::StatusOr<std::optional<tables::WriteBuffer::Entry>>(
    std::string_view key)>;

// The first block of a part that overlaps `range`.
absl::StatusOr<std::optional<codec::Block>> FindBlock(SeekBlock seek, ChildId child, PartId part,
                                                      TimeRange range);

// The sealed samples of one child. The blocks of a part never overlap in time. Reads see what the
// pending commit has written.
class BlockTable {
 public:
  // A block as it lies in the table. The views last until the next call.
  struct Stored {
    BlockKey key;
    std::string_view bytes;
  };

  BlockTable(tables::WriteBuffer& buffer, ChildId child) : buffer_(buffer), child_(child) {}

  // The first block of `part` that overlaps `range`.
  absl::StatusOr<std::optional<codec::Block>> First(const Part& part, TimeRange range) const;
  // The child's first block from `key` on, in order of bucket, then part, then time.
  absl::StatusOr<std::optional<Stored>> Seek(std::string_view key) const;
  // The time of the last sample of the child's first block.
  absl::StatusOr<std::optional<Time>> OldestEnd() const;
  // The keys before the child's first block. All that they still take on the disk is garbage.
  absl::StatusOr<tables::KeyRange> DeadKeys() const;
  // The ranges and sizes of the first `count` blocks of a bucket.
  absl::StatusOr<std::vector<std::pair<TimeRange, size_t>>> Peek(TimeRange bucket,
                                                                 size_t count) const;
  // Of the buckets that overlap `range`.
  uint64_t EstimateBytes(TimeRange range) const;

  // Stores a block that lies in one bucket and overlaps no other.
  void Put(Part& part, codec::Block block);
  // Stores the part's whole head as of `revision`, rewriting the blocks around its samples.
  absl::Status Seal(Part& part, Columns head, Revision revision);

  // Eviction first uncounts each block, and then deletes it alone or with a run of others.
  static void Uncount(Part& part, const codec::BlockHeader& header) {
    part.sealed_samples_ -= header.samples;
  }
  void Delete(const BlockKey& key) { buffer_.Delete(tables::Table::kBlocks, key.Encode()); }
  void Delete(tables::KeyRange keys) { buffer_.DeleteRange(std::move(keys)); }
  static void NoteRemovedUntil(Part& part, Time time);
  void Clear() { Delete(BlockKey::All(child_)); }

  // Takes what was read from the disk, or what a repair has counted there.
  static void Load(Part& part, TimeRange sealed, uint64_t samples, Revision revision);

 private:
  absl::Status AddToBucket(Part& part, Columns columns);

  tables::WriteBuffer& buffer_;
  const ChildId child_;
};

}  // namespace gapless::store
