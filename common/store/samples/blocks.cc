#include "common/store/samples/blocks.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless {
namespace {

// A block of fewer rows is mostly overhead, so the next seal beside it takes it in.
constexpr size_t kFragmentRows = 256;

bool IsHalfFull(const Block& block) {
  return block.bytes.size() > kMaxBlockBytes / 2 || block.header.rows > kMaxBlockRows / 2 ||
         block.header.samples > kMaxBlockSamples / 2;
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

absl::StatusOr<std::optional<Block>> PartBlocks::First(TimeRange range) const {
  range = range.Intersect(part_.sealed);
  while (!range.empty()) {
    const TimeRange bucket = BucketOf(range.first());
    GAPLESS_ASSIGN_OR_RETURN(const auto entry,
                             buffer_.SeekBlock(BlockKey{child_, part_.id, range.first()}.Encode()));
    if (!entry) break;
    const auto key = BlockKey::Decode(entry->key);
    if (!key) return absl::DataLossError("a block has a malformed key");
    if (key->child != child_) break;
    if (key->part != part_.id) {
      // The key tells which bucket is the next to have any block.
      range.after = std::max(bucket.before, BucketOf(key->last).after);
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const BlockHeader header, ReadBlockHeader(entry->value));
    if (!header.range.Overlaps(range)) break;
    return Block{header, std::string(entry->value)};
  }
  return std::nullopt;
}

void PartBlocks::Put(Block block) {
  part_.sealed = part_.sealed.Hull(block.header.range);
  part_.sealed_samples += block.header.samples;
  buffer_.Put(Table::kBlocks, BlockKey{child_, part_.id, block.header.range.before}.Encode(),
              std::move(block.bytes));
}

absl::Status PartBlocks::Add(Columns columns) {
  for (Columns& bucket : SplitByBucket(std::move(columns))) {
    GAPLESS_RETURN_IF_ERROR(AddToBucket(std::move(bucket)));
  }
  return absl::OkStatus();
}

absl::Status PartBlocks::AddToBucket(Columns columns) {
  const TimeRange added = RangeOf(columns);
  const TimeRange bucket = BucketOf(added.before);
  // Long blocks compress best, and a bucket that the part has left behind is rewritten only once.
  const bool bucket_is_closed = part_.extent.before > bucket.before;
  const auto is_worth_joining = [&](const Block& block) {
    return !IsHalfFull(block) && (bucket_is_closed || block.header.rows < kFragmentRows);
  };

  std::vector<Block> joined;
  for (TimeRange rest = bucket;;) {
    GAPLESS_ASSIGN_OR_RETURN(auto block, First(rest));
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
  for (const Block& block : joined) {
    GAPLESS_ASSIGN_OR_RETURN(Columns decoded, DecodeBlock(block.bytes));
    old = Merge(std::move(old), std::move(decoded));
  }
  for (const Block& block : joined) {
    part_.sealed_samples -= block.header.samples;
    part_.merged = part_.merged.Hull(added.Intersect(block.header.range));
    buffer_.Delete(Table::kBlocks, BlockKey{child_, part_.id, block.header.range.before}.Encode());
  }
  for (Block& block : EncodeBlocks(Merge(std::move(old), std::move(columns))))
    Put(std::move(block));
  return absl::OkStatus();
}

}  // namespace gapless
