#pragma once

#include <span>
#include <string_view>
#include <type_traits>

#include "common/base/interned_string.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"

namespace gapless::store {

// An IntervalMap<Revision> that cannot be edited. Parts that are written together have equal ones,
// as those of a scrape target do, and so all that are equal share their memory.
class ChangedSpans {
 public:
  using Map = IntervalMap<Revision>;

  ChangedSpans() = default;
  explicit ChangedSpans(const Map& map)
      : bytes_(std::string_view(reinterpret_cast<const char*>(map.spans().data()),
                                map.spans().size_bytes())) {}

  const Map::Span* begin() const {
    return bytes_.empty() ? nullptr : reinterpret_cast<const Map::Span*>(bytes_.view().data());
  }
  const Map::Span* end() const { return begin() + size(); }
  size_t size() const { return bytes_.size() / sizeof(Map::Span); }
  Map ToMap() const { return Map(std::span(begin(), end())); }

 private:
  static_assert(std::has_unique_object_representations_v<Map::Span> &&
                alignof(Map::Span) <= InternedString::kAlignment);

  InternedString bytes_;
};

}  // namespace gapless::store
