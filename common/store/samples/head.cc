#include "common/store/samples/head.h"

namespace gapless {

void Head::Clear(Part& part) {
  for (Dimension& dimension : part.dimensions) {
    if (dimension.head.empty()) continue;
    --series_;
    bytes_ -= dimension.head.heap_bytes();
    dimension.head = SeriesBuffer();
  }
  samples_ -= part.head_samples;
  part.head_samples = 0;
  part.head = {};
  part.empty_spans.reset();
}

Columns Head::Decode(const Part& part, TimeRange range, DimensionMask wanted) {
  Columns columns;
  if (!part.head.Overlaps(range)) return columns;
  for (size_t i = 0; i < part.dimensions.size(); ++i) {
    const SeriesBuffer& buffer = part.dimensions[i].head;
    if (buffer.empty() || (wanted & MaskOf(i)) == 0) continue;
    columns.push_back({static_cast<DimensionId>(i), buffer.Decode()});
  }
  if (range.Contains(part.head)) return columns;
  return Slice(columns, range);
}

}  // namespace gapless
