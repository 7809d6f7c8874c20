#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/store/catalog/part.h"
#include "common/store/catalog/part_set.h"

namespace gapless::store {

// Owns parts, and finds them by id. Ids come in runs, so it has one entry for each page and little
// more than a pointer for each part.
class PartTable {
 public:
  // Null if it has no such part.
  Part* Find(PartId id) const {
    const auto it = pages_.find(PageOf(id));
    if (it == pages_.end() || (it->second.mask & BitOf(id)) == 0) return nullptr;
    return it->second.parts[it->second.IndexOf(id)].get();
  }

  // It has no part with that id yet.
  Part& Add(PartId id, std::unique_ptr<Part> part);
  // It has the part, and destroys it.
  void Remove(PartId id);

 private:
  struct OfPage {
    ptrdiff_t IndexOf(PartId id) const { return std::popcount(mask & (BitOf(id) - 1)); }

    PageMask mask = 0;
    std::vector<std::unique_ptr<Part>> parts;  // In order of id.
  };

  absl::flat_hash_map<uint32_t, OfPage> pages_;
};

}  // namespace gapless::store
