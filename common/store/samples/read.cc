#include "common/store/samples/read.h"

#include "common/base/status.h"

namespace gapless {

size_t PartSlice::bytes() const {
  size_t total = sizeof(*this);
  for (const Block& block : blocks) total += sizeof(block) + block.bytes.size();
  for (const auto& column : head) total += sizeof(column) + column.second.heap_bytes();
  return total;
}

Columns PartSlice::DecodeHead(DimensionMask wanted) const {
  Columns columns;
  for (const auto& [dimension, buffer] : head) {
    if ((wanted & MaskOf(dimension)) != 0) columns.push_back({dimension, buffer.Decode()});
  }
  return Slice(columns, covered);
}

absl::StatusOr<Columns> PartSlice::Decode(DimensionMask wanted) const {
  Columns all;
  for (const Block& block : blocks) {
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, DecodeBlock(block.bytes, wanted));
    if (!covered.Contains(block.header.range)) columns = Slice(columns, covered);
    all = Merge(std::move(all), std::move(columns));
  }
  return Merge(std::move(all), DecodeHead(wanted));
}

absl::StatusOr<PartSlice> ReadPart(ChildStore& child, Part& part, TimeRange range, Time limit,
                                   ReadBudget budget) {
  PartSlice slice{.covered = {range.after, limit}};
  ReadBudget used{0, 0};
  for (TimeRange rest = slice.covered;;) {
    GAPLESS_ASSIGN_OR_RETURN(auto block, child.blocks(part).First(rest));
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
  if (!part.head.empty() && part.head.after >= data_until) {
    slice.covered.before = std::min(slice.covered.before, part.head.after);
  }
  if (part.head.Overlaps(slice.covered)) {
    for (size_t i = 0; i < part.dimensions.size(); ++i) {
      const SeriesBuffer& buffer = part.dimensions[i].head;
      if (!buffer.empty()) slice.head.emplace_back(static_cast<DimensionId>(i), buffer);
    }
  }
  return slice;
}

}  // namespace gapless
