#include "common/store/samples/head.h"

namespace gapless::store {

void Head::Clear(Part& part) {
  for (Dimension& dimension : part.dimensions_) {
    if (dimension.head.empty()) continue;
    --series_;
    bytes_ -= dimension.head.heap_bytes();
    dimension.head = codec::SeriesBuffer();
  }
  samples_ -= part.head_samples();
  part.head_samples_ = 0;
  part.head_ = {};
  part.empty_spans_.reset();
}

void Head::NoteOccupied(Part& part, TimeRange range) {
  for (Dimension& dimension : part.dimensions_) {
    if (dimension.vacant.Overlaps(range)) dimension.vacant.after = range.before;
  }
}

TimeRange Head::EmptySpanAround(Part& part, TimeRange range) {
  if (!part.empty_spans_ && part.head_.Overlaps(range)) {
    part.empty_spans_ = std::make_unique<EmptySpans>();
  }
  return part.empty_spans_ ? part.empty_spans_->Around(range) : TimeRange{};
}

Columns Head::Decode(const Part& part, TimeRange range, DimensionMask wanted) {
  Columns columns;
  if (!part.head().Overlaps(range)) return columns;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    const codec::SeriesBuffer& buffer = part.dimensions()[i].head;
    if (buffer.empty() || (wanted & MaskOf(i)) == 0) continue;
    columns.push_back({static_cast<DimensionId>(i), buffer.Decode()});
  }
  if (range.Contains(part.head())) return columns;
  return Slice(columns, range);
}

}  // namespace gapless::store
