#include "common/store/samples/block_table.h"

#include <algorithm>
#include <deque>

#include "common/base/status.h"

namespace gapless::store {
namespace {

bool IsNearlyFull(const BlockEntry& block) {
  return 4 * block.bytes > 3 * codec::kMaxBlockBytes ||
         4 * block.header.rows > 3 * codec::kMaxBlockRows ||
         4 * block.header.weight() > 3 * codec::kMaxBlockSamples;
}

// Long blocks compress best and replicate fastest, whatever time they span. A block takes in a
// neighbour that is not much longer than itself, so each sample is rewritten only a few times.
bool IsWorthJoining(const BlockEntry& neighbour, size_t rows) {
  return !IsNearlyFull(neighbour) &&
         (neighbour.header.rows < kFragmentRows || 2 * neighbour.header.rows <= 3 * rows);
}

// From the first sample after `time` to the last of all.
TimeRange RangeAfter(const Columns& columns, Time time) {
  TimeRange range;
  for (const Column& column : columns) {
    const std::span<const Point> points = PointsIn(column, {time, kAllTime.before});
    if (!points.empty()) range = range.Hull(TimeRange::Closed(points[0].time, points.back().time));
  }
  return range;
}

size_t LongestColumn(const Columns& columns) {
  size_t longest = 0;
  for (const Column& column : columns) longest = std::max(longest, column.points.size());
  return longest;
}

}  // namespace

absl::StatusOr<tables::KeyRange> BlockTable::DeadKeys() const {
  tables::KeyRange dead = BlockKey::All(child_);
  GAPLESS_ASSIGN_OR_RETURN(const auto first, buffer_.First(dead));
  if (first) dead.end = first->key;
  return dead;
}

absl::StatusOr<BlockTable::Glimpse> BlockTable::Peek(Time time, size_t count) const {
  Glimpse glimpse;
  absl::Status status;
  const auto visit = [&](std::string_view encoded_key, std::string_view bytes) {
    const auto key = BlockKey::Decode(encoded_key);
    if (!key || (!glimpse.bucket.empty() && !glimpse.bucket.Contains(key->last))) return false;
    glimpse.bucket = BucketOf(key->last);
    const absl::StatusOr<codec::BlockHeader> header = codec::ReadBlockHeader(bytes);
    status = header.status();
    if (header.ok()) glimpse.blocks.emplace_back(header->range, bytes.size());
    return header.ok() && glimpse.blocks.size() < count;
  };
  GAPLESS_RETURN_IF_ERROR(buffer_.Scan(
      {tables::Table::kBlocks, BlockKey::BucketStart(child_, time), BlockKey::ChildEnd(child_)},
      visit));
  GAPLESS_RETURN_IF_ERROR(status);
  return glimpse;
}

uint64_t BlockTable::EstimateBytes(TimeRange range) const {
  if (range.empty()) return 0;
  return buffer_.EstimateBytes({tables::Table::kBlocks,
                                BlockKey::BucketStart(child_, range.first()),
                                BlockKey::BucketStart(child_, range.before + kBucketLength)});
}

void BlockTable::Put(Part& part, codec::Block block) {
  part.sealed_ = part.sealed_.Hull(block.header.range);
  part.sealed_samples_ += block.header.samples;
  part.sealed_bytes_ += block.bytes.size();
  put_bytes_ += block.bytes.size();
  PutBlock(buffer_, child_, part.id(), std::move(block));
}

tables::KeyRange BlockTable::Delete(Part& part, const BlockEntry& entry) {
  part.sealed_samples_ -= entry.header.samples;
  part.sealed_bytes_ -= entry.bytes;
  DeleteBlock(buffer_, child_, part.id(), entry.range());
  return tables::KeyRange::Only(tables::Table::kBlocks,
                                BlockKey::Of(child_, part.id(), entry.range()).Encode());
}

absl::Status BlockTable::Seal(Part& part, const Columns& head, Revision revision) {
  for (TimeRange rest = RangeOf(head); !rest.empty();) {
    GAPLESS_ASSIGN_OR_RETURN(const Time until, SealSome(part, head, rest));
    rest = RangeAfter(head, until);
  }
  part.sealed_revision_ = revision;
  return absl::OkStatus();
}

absl::StatusOr<Time> BlockTable::SealSome(Part& part, const Columns& head, TimeRange range) {
  const BlockReader blocks = reader();
  std::deque<BlockEntry> joined;
  // The samples lie within the next block, or before it.
  GAPLESS_ASSIGN_OR_RETURN(const auto next, First(part, {range.after, kAllTime.before}));
  if (next) {
    const bool is_within = next->range().Contains(range.first());
    if (is_within || (next->header.rows < kFragmentRows && !IsNearlyFull(*next))) {
      joined.push_back(*next);
    }
    range.before = joined.empty() ? next->range().after : next->range().before;
    range.after = std::min(range.after, next->range().after);
  }
  Columns added = Slice(head, range);
  size_t rows = std::max(LongestColumn(added), joined.empty() ? 0 : next->header.rows);
  while (part.sealed_samples() > 0 && part.sealed().after < range.after) {
    GAPLESS_ASSIGN_OR_RETURN(const auto earlier,
                             blocks.Last(part.id(), {part.sealed().after, range.after}));
    if (!earlier || !IsWorthJoining(*earlier, rows) || rows >= codec::kMaxBlockRows) break;
    joined.push_front(*earlier);
    rows += earlier->header.rows;
    range.after = earlier->range().after;
  }

  Columns old;
  for (const BlockEntry& entry : joined) {
    GAPLESS_ASSIGN_OR_RETURN(Columns decoded, blocks.Decode(part.id(), entry));
    old = Merge(std::move(old), std::move(decoded));
  }
  for (const BlockEntry& entry : joined) Delete(part, entry);
  for (codec::Block& block : codec::EncodeBlocks(Merge(std::move(old), std::move(added)))) {
    Put(part, std::move(block));
  }
  return range.before;
}

void BlockTable::NoteRemovedUntil(Part& part, Time time) {
  part.sealed_.after = std::max(part.sealed_.after, time);
  if (part.thinning().until <= time) SetThinning(part, {});
}

void BlockTable::Load(Part& part, TimeRange sealed, uint64_t samples, uint64_t bytes,
                      Revision revision) {
  part.sealed_ = sealed;
  part.sealed_samples_ = samples;
  part.sealed_bytes_ = bytes;
  part.sealed_revision_ = revision;
}

}  // namespace gapless::store
