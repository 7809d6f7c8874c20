#pragma once

#include <cstddef>

#include "common/store/catalog/part_set.h"
#include "common/store/catalog/summary.h"

namespace gapless::store {

// All that stays in memory of kPageParts parts that are not loaded.
struct Page {
  PageMask parts = 0;
  PageMask indexed = 0;  // The name and label indexes have something of them.
  PageMask shared = 0;   // Their chart has had other parts too.
  // As of the last time that one of them was saved. Only a part in memory can be ahead of it.
  Summary summary;
  PageMask priority = 0;
};

// Of all of a child's parts.
struct Totals {
  size_t charts = 0;
  size_t series = 0;
  size_t pending_parts = 0;
  double pending_millis = 0;  // Their pending spans, added up.

  friend bool operator==(const Totals&, const Totals&) = default;
};

}  // namespace gapless::store
