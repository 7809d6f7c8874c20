#include "common/store/samples/block_table.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::store {
namespace {

// A block of fewer rows is mostly overhead, so the next seal beside it takes it in.
constexpr size_t kFragmentRows = 256;

bool IsHalfFull(const codec::Block& block) {
  return block.bytes.size() > codec::kMaxBlockBytes / 2 ||
         block.header.rows > codec::kMaxBlockRows / 2 ||
         block.header.samples > codec::kMaxBlockSamples / 2;
}

}  // namespace

std::vector<Columns> SplitByBucket(Columns columns) {
  std::vector<Columns> buckets;
  TimeRange rest = RangeOf(columns);
  if (!rest.empty() && BucketOf(rest.before).Contains(rest)) {
    buckets.push_back(std::move(columns));
    return buckets;
  }
  while (!rest.empty()) {
    const TimeRange bucket = BucketOf(rest.first());
    buckets.push_back(Slice(columns, bucket));
    rest.after = rest.before;
    for (const Column& column : columns) {
      const auto next = std::ranges::upper_bound(column.points, bucket.before, {}, &Point::time);
      if (next != column.points.end()) rest.after = std::min(rest.after, next->time - Millis(1));
    }
  }
  return buckets;
}

absl::StatusOr<std::optional<codec::Block>> FindBlock(SeekBlock seek, ChildId child, PartId part,
                                                      TimeRange range) {
  while (!range.empty()) {
    const TimeRange bucket = BucketOf(range.first());
    GAPLESS_ASSIGN_OR_RETURN(const auto entry, seek(BlockKey{child, part, range.first()}.Encode()));
    if (!entry) break;
    const auto key = BlockKey::Decode(entry->key);
    if (!key) return absl::DataLossError("a block has a malformed key");
    if (key->child != child) break;
    if (key->part != part) {
      // The key tells which bucket is the next to have any block.
      range.after = std::max(bucket.before, BucketOf(key->last).after);
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const codec::BlockHeader header, codec::ReadBlockHeader(entry->value));
    if (!header.range.Overlaps(range)) break;
    return codec::Block{header, std::string(entry->value)};
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<codec::Block>> BlockTable::First(const Part& part,
                                                              TimeRange range) const {
  return FindBlock([&](std::string_view key) { return buffer_.SeekBlock(key); }, child_, part.id(),
                   range.Intersect(part.sealed_));
}

absl::StatusOr<std::optional<BlockTable::Stored>> BlockTable::Seek(std::string_view key) const {
  GAPLESS_ASSIGN_OR_RETURN(const auto entry, buffer_.SeekBlock(key));
  const auto found = entry ? BlockKey::Decode(entry->key) : std::nullopt;
  if (!found || found->child != child_) return std::nullopt;
  return Stored{*found, entry->value};
}

absl::StatusOr<std::optional<Time>> BlockTable::OldestEnd() const {
  GAPLESS_ASSIGN_OR_RETURN(const auto first, Seek(BlockKey::All(child_).begin));
  return first ? std::optional(first->key.last) : std::nullopt;
}

absl::StatusOr<tables::KeyRange> BlockTable::DeadKeys() const {
  tables::KeyRange dead = BlockKey::All(child_);
  GAPLESS_ASSIGN_OR_RETURN(const auto first, Seek(dead.begin));
  if (first) dead.end = first->key.Encode();
  return dead;
}

absl::StatusOr<std::vector<std::pair<TimeRange, size_t>>> BlockTable::Peek(TimeRange bucket,
                                                                           size_t count) const {
  std::vector<std::pair<TimeRange, size_t>> blocks;
  for (std::string next = BlockKey::BucketStart(child_, bucket.first()); blocks.size() < count;) {
    GAPLESS_ASSIGN_OR_RETURN(const auto block, Seek(next));
    if (!block || !bucket.Contains(block->key.last)) break;
    GAPLESS_ASSIGN_OR_RETURN(const codec::BlockHeader header, codec::ReadBlockHeader(block->bytes));
    blocks.emplace_back(header.range, block->bytes.size());
    next = block->key.Encode() + '\0';
  }
  return blocks;
}

uint64_t BlockTable::EstimateBytes(TimeRange range) const {
  return buffer_.EstimateBytes({tables::Table::kBlocks,
                                BlockKey::BucketStart(child_, range.first()),
                                BlockKey::BucketStart(child_, range.before + kBucketLength)});
}

void BlockTable::Put(Part& part, codec::Block block) {
  part.sealed_ = part.sealed_.Hull(block.header.range);
  part.sealed_samples_ += block.header.samples;
  buffer_.Put(tables::Table::kBlocks,
              BlockKey{child_, part.id(), block.header.range.before}.Encode(),
              std::move(block.bytes));
}

absl::Status BlockTable::Seal(Part& part, Columns head, Revision revision) {
  for (Columns& bucket : SplitByBucket(std::move(head))) {
    GAPLESS_RETURN_IF_ERROR(AddToBucket(part, std::move(bucket)));
  }
  part.sealed_revision_ = revision;
  return absl::OkStatus();
}

void BlockTable::NoteRemovedUntil(Part& part, Time time) {
  part.sealed_.after = std::max(part.sealed_.after, time);
}

void BlockTable::Load(Part& part, TimeRange sealed, uint64_t samples, Revision revision) {
  part.sealed_ = sealed;
  part.sealed_samples_ = samples;
  part.sealed_revision_ = revision;
}

absl::Status BlockTable::AddToBucket(Part& part, Columns columns) {
  const TimeRange added = RangeOf(columns);
  const TimeRange bucket = BucketOf(added.before);
  // Long blocks compress best, and a bucket that the part has left behind is rewritten only once.
  const bool bucket_is_closed = part.extent().before > bucket.before;
  const auto is_worth_joining = [&](const codec::Block& block) {
    return !IsHalfFull(block) && (bucket_is_closed || block.header.rows < kFragmentRows);
  };

  std::vector<codec::Block> joined;
  for (TimeRange rest = bucket;;) {
    GAPLESS_ASSIGN_OR_RETURN(auto block, First(part, rest));
    if (!block) break;
    rest.after = block->header.range.before;
    if (block->header.range.Overlaps(added) || is_worth_joining(*block)) {
      joined.push_back(*std::move(block));
    } else if (rest.after <= added.after) {
      joined.clear();
    } else {
      break;
    }
  }

  Columns old;
  for (const codec::Block& block : joined) {
    GAPLESS_ASSIGN_OR_RETURN(Columns decoded, codec::DecodeBlock(block.bytes));
    old = Merge(std::move(old), std::move(decoded));
  }
  for (const codec::Block& block : joined) {
    Uncount(part, block.header);
    Delete(BlockKey{child_, part.id(), block.header.range.before});
  }
  for (codec::Block& block : codec::EncodeBlocks(Merge(std::move(old), std::move(columns)))) {
    Put(part, std::move(block));
  }
  return absl::OkStatus();
}

}  // namespace gapless::store
