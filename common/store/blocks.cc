#include "common/store/blocks.h"

#include <algorithm>

#include "common/model/status.h"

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
  std::vector<Columns> parts;
  TimeRange rest = RangeOf(columns);
  if (!rest.empty() && BucketOf(rest.before).Contains(rest)) {
    parts.push_back(std::move(columns));
    return parts;
  }
  while (!rest.empty()) {
    const TimeRange bucket = BucketOf(rest.first());
    parts.push_back(Slice(columns, bucket));
    rest.after = rest.before;
    for (const Column& column : columns) {
      const auto next = std::ranges::upper_bound(column.points, bucket.before, {}, &Point::time);
      if (next != column.points.end()) rest.after = std::min(rest.after, next->time - Millis(1));
    }
  }
  return parts;
}

absl::StatusOr<std::optional<Block>> ChartBlocks::First(TimeRange range) const {
  range = range.Intersect(chart_.sealed);
  while (!range.empty()) {
    const TimeRange bucket = BucketOf(range.first());
    GAPLESS_ASSIGN_OR_RETURN(
        const auto entry, staging_.SeekBlock(BlockKey{source_, chart_.id, range.first()}.Encode()));
    if (!entry) break;
    const auto key = BlockKey::Decode(entry->key);
    if (!key) return absl::DataLossError("a block has a malformed key");
    if (key->source != source_) break;
    if (key->chart != chart_.id) {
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

void ChartBlocks::Put(Block block) {
  chart_.sealed = chart_.sealed.Hull(block.header.range);
  chart_.sealed_samples += block.header.samples;
  staging_.Put(Table::kBlocks, BlockKey{source_, chart_.id, block.header.range.before}.Encode(),
               std::move(block.bytes));
}

absl::Status ChartBlocks::Add(Columns columns) {
  for (Columns& part : SplitByBucket(std::move(columns))) {
    GAPLESS_RETURN_IF_ERROR(AddToBucket(std::move(part)));
  }
  return absl::OkStatus();
}

absl::Status ChartBlocks::AddToBucket(Columns columns) {
  const TimeRange added = RangeOf(columns);
  const TimeRange bucket = BucketOf(added.before);
  // Long blocks compress best, and a bucket that the chart has left behind is rewritten only once.
  const bool bucket_is_closed = chart_.extent.before > bucket.before;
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
    chart_.sealed_samples -= block.header.samples;
    chart_.merged = chart_.merged.Hull(added.Intersect(block.header.range));
    staging_.Delete(Table::kBlocks,
                    BlockKey{source_, chart_.id, block.header.range.before}.Encode());
  }
  for (Block& block : EncodeBlocks(Merge(std::move(old), std::move(columns))))
    Put(std::move(block));
  return absl::OkStatus();
}

}  // namespace gapless
