#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "common/model/interval_map.h"
#include "common/model/sample.h"
#include "common/store/catalog/empty_spans.h"

namespace gapless::store {

// When a part has samples, as far as writes that come out of order have needed to know. Without it,
// each such write would decode all that lies around its samples to look for duplicates.
struct KnownTimes {
  void Add(DimensionId dimension, Time time) {
    rows[ToUnixMillis(time)] |= MaskOf(dimension);
    ++samples;
  }
  bool Has(DimensionId dimension, Time time) const {
    const auto row = rows.find(ToUnixMillis(time));
    return row != rows.end() && (row->second & MaskOf(dimension)) != 0;
  }
  bool has_rows() const { return !covered.empty(); }
  size_t bytes() const { return rows.capacity() * (sizeof(decltype(rows)::value_type) + 1); }

  // These suffice while writes only overtake each other.
  EmptySpans empty_spans;
  // The writes since the last seal for which they did not.
  uint32_t searches = 0;

  // The series with a sample at each time: of the head, and of the blocks within `covered`.
  absl::flat_hash_map<int64_t, DimensionMask> rows;
  IntervalMap<bool> covered;
  size_t samples = 0;
};

}  // namespace gapless::store
