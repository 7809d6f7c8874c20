#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "common/store/catalog/by_labels.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// What the catalog keeps of a chart that has, or has had, more than one part.
struct Chart::Several {
  absl::btree_map<uint32_t, PartId> parts;  // By number.
  size_t loaded_parts = 0;
  absl::flat_hash_set<Series, ByLabels, ByLabels> loaded_series;
  // Each definition has the chart's metadata as it was then. This is the latest one's revision.
  Revision described{};
};

}  // namespace gapless::store
