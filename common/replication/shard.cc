#include "common/replication/shard.h"

#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace gapless::replication {

uint64_t ShardScore(uint32_t index, std::string_view child) {
  const std::string key = absl::StrCat(index, "/", ToAbsl(child));
  return XXH64(key.data(), key.size(), 0);
}

uint64_t RankOf(StoreId sibling, std::string_view child) {
  return XXH64(child.data(), child.size(), Raw(sibling));
}

bool Shard::Owns(std::string_view child) const {
  if (copies >= count) return true;
  const uint64_t own = ShardScore(index, child);
  uint32_t ahead = 0;
  for (uint32_t other = 0; other < count && ahead < copies; ++other) {
    const uint64_t score = ShardScore(other, child);
    if (score > own || (score == own && other < index)) ++ahead;
  }
  return ahead < copies;
}

std::string Shard::ToString() const { return absl::StrCat(index, "/", count); }

}  // namespace gapless::replication
