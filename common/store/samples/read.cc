#include "common/store/samples/read.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {

HeadCopy HeadCopy::Of(const Part& part, DimensionMask wanted) {
  HeadCopy copy;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    const codec::SeriesBuffer& buffer = part.dimensions()[i].head;
    if (buffer.empty() || (wanted & MaskOf(i)) == 0) continue;
    copy.series.emplace_back(static_cast<DimensionId>(i), buffer);
  }
  if (part.head_payloads() != nullptr && !copy.series.empty()) {
    copy.payloads = std::make_shared<const codec::PayloadBuffer>(*part.head_payloads());
  }
  return copy;
}

size_t HeadCopy::bytes() const {
  size_t total = payloads ? payloads->heap_bytes() : 0;
  for (const auto& column : series) total += sizeof(column) + column.second.heap_bytes();
  return total;
}

size_t PartSlice::bytes() const {
  size_t total = sizeof(*this) + head.bytes();
  for (const codec::Block& block : blocks) total += sizeof(block) + block.bytes.size();
  return total;
}

Columns PartSlice::DecodeHead(DimensionMask wanted) const {
  Columns columns;
  for (const auto& [dimension, buffer] : head.series) {
    if ((wanted & MaskOf(dimension)) == 0) continue;
    columns.push_back({dimension, buffer.Decode()});
    if (head.payloads) head.payloads->Resolve(columns.back());
  }
  return Slice(columns, covered);
}

absl::StatusOr<Columns> PartSlice::Decode(DimensionMask wanted) const {
  Columns all;
  for (const codec::Block& block : blocks) {
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, codec::DecodeBlock(block.bytes, wanted));
    if (!covered.Contains(block.header.range)) columns = Slice(columns, covered);
    all = Merge(std::move(all), std::move(columns));
  }
  return Merge(std::move(all), DecodeHead(wanted));
}

absl::Status PartSlice::DecodeInPieces(DimensionMask wanted,
                                       absl::FunctionRef<absl::Status(const Column&)> take) const {
  const auto give = [&](const Columns& columns) -> absl::Status {
    for (const Column& column : columns) GAPLESS_RETURN_IF_ERROR(take(column));
    return absl::OkStatus();
  };
  Columns unsealed = DecodeHead(wanted);
  for (const codec::Block& block : blocks) {
    const TimeRange range = block.header.range;
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, codec::DecodeBlock(block.bytes, wanted));
    if (!covered.Contains(range)) columns = Slice(columns, covered);
    // Late writes wait in the head, and may lie before the block or within it.
    if (!unsealed.empty() && RangeOf(unsealed).after < range.before) {
      columns = Merge(std::move(columns), Slice(unsealed, {covered.after, range.before}));
      unsealed = Slice(unsealed, {range.before, covered.before});
    }
    GAPLESS_RETURN_IF_ERROR(give(columns));
  }
  return give(unsealed);
}

absl::StatusOr<PartSlice> ReadBlocks(const BlockReader& reader, PartId part, TimeRange sealed,
                                     TimeRange head, TimeRange range, Time limit,
                                     const ReadBudget& budget) {
  PartSlice slice{.covered = {range.after, limit}};
  // It goes round again only if all that it chose was lost in a hole.
  for (Time after = range.after; slice.blocks.empty() && after < range.before;
       after = slice.covered.before) {
    slice.covered.before = limit;
    std::vector<BlockEntry> entries;
    ReadBudget used{0, 0};
    const auto choose = [&](const BlockEntry& entry) {
      const bool is_wanted = !budget.wants_block || budget.wants_block(entry.range());
      if (!is_wanted && entry.range().after < range.before) return true;
      used.bytes += entry.bytes;
      used.samples += entry.header.weight();
      const bool is_over_budget = used.bytes > budget.bytes || used.samples > budget.samples;
      if (entry.range().after >= range.before || (is_over_budget && !entries.empty())) {
        slice.covered.before = entry.range().after;
        return false;
      }
      entries.push_back(entry);
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(reader.ForEach(part, sealed.Intersect({after, limit}), choose));
    for (const BlockEntry& entry : entries) {
      GAPLESS_ASSIGN_OR_RETURN(auto block, reader.Read(part, entry));
      if (block) slice.blocks.push_back(*std::move(block));
    }
  }

  const Time data_until = slice.blocks.empty()
                              ? range.before
                              : std::max(range.before, slice.blocks.back().header.range.before);
  if (!head.empty() && head.after >= data_until) {
    slice.covered.before = std::min(slice.covered.before, head.after);
  }
  return slice;
}

absl::StatusOr<PartSlice> ChildStore::Read(const Part& part, TimeRange range, Time limit,
                                           const ReadBudget& budget) const {
  GAPLESS_ASSIGN_OR_RETURN(PartSlice slice, ReadBlocks(blocks_.reader(), part.id(), part.sealed(),
                                                       part.head(), range, limit, budget));
  if (part.head().Overlaps(slice.covered)) slice.head = HeadCopy::Of(part);
  return slice;
}

}  // namespace gapless::store
