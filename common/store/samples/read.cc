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
  return copy;
}

size_t HeadCopy::bytes() const {
  size_t total = 0;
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
    if ((wanted & MaskOf(dimension)) != 0) columns.push_back({dimension, buffer.Decode()});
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

absl::StatusOr<PartSlice> ReadBlocks(
    absl::FunctionRef<absl::StatusOr<std::optional<codec::Block>>(TimeRange)> first, TimeRange head,
    TimeRange range, Time limit, ReadBudget budget) {
  PartSlice slice{.covered = {range.after, limit}};
  ReadBudget used{0, 0};
  for (TimeRange rest = slice.covered;;) {
    GAPLESS_ASSIGN_OR_RETURN(auto block, first(rest));
    if (!block) break;
    used.bytes += block->bytes.size();
    used.samples += block->header.samples;
    const bool is_over_budget = used.bytes > budget.bytes || used.samples > budget.samples;
    if (block->header.range.after >= range.before || (is_over_budget && !slice.blocks.empty())) {
      slice.covered.before = block->header.range.after;
      break;
    }
    rest.after = block->header.range.before;
    slice.blocks.push_back(*std::move(block));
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
                                           ReadBudget budget) const {
  const auto first = [&](TimeRange rest) { return blocks_.First(part, rest); };
  GAPLESS_ASSIGN_OR_RETURN(PartSlice slice, ReadBlocks(first, part.head(), range, limit, budget));
  if (part.head().Overlaps(slice.covered)) slice.head = HeadCopy::Of(part);
  return slice;
}

}  // namespace gapless::store
