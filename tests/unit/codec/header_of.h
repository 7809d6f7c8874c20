#pragma once

#include <set>

#include "common/codec/block.h"

namespace gapless::codec {

// The header that tells the truth about `columns`.
inline BlockHeader HeaderOf(const Columns& columns) {
  BlockHeader header{.range = RangeOf(columns), .samples = CountSamples(columns)};
  std::set<Time> rows;
  for (const Column& column : columns) {
    header.dimensions |= MaskOf(column.dimension);
    for (const Point& point : column.points) rows.insert(point.time);
  }
  header.rows = rows.size();
  return header;
}

}  // namespace gapless::codec
