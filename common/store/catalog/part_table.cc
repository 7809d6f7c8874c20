#include "common/store/catalog/part_table.h"

#include <utility>

#include "common/base/status.h"

namespace gapless::store {

Part& PartTable::Add(PartId id, std::unique_ptr<Part> part) {
  OfPage& page = pages_[PageOf(id)];
  GAPLESS_CHECK((page.mask & BitOf(id)) == 0);
  page.mask |= BitOf(id);
  return **page.parts.insert(page.parts.begin() + page.IndexOf(id), std::move(part));
}

// A burst must not leave its tables behind.
void PartTable::Remove(PartId id) {
  OfPage& page = pages_.at(PageOf(id));
  GAPLESS_CHECK((page.mask & BitOf(id)) != 0);
  page.parts.erase(page.parts.begin() + page.IndexOf(id));
  page.mask &= ~BitOf(id);
  if (page.parts.capacity() >= 4 * page.parts.size()) page.parts.shrink_to_fit();
  if (page.mask != 0) return;
  pages_.erase(PageOf(id));
  constexpr size_t kSpareSlots = 64;
  if (pages_.capacity() > 8 * pages_.size() + kSpareSlots) pages_.rehash(0);
}

}  // namespace gapless::store
