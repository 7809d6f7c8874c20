#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/model/ids.h"

namespace gapless::replication {

inline constexpr uint32_t kMaxShards = 1024;

// How much the shard `index` wants `child`. Parents of every release must agree on it, so it can
// never change: docs/fleet.md defines it.
uint64_t ShardScore(uint32_t index, std::string_view child);

// Of the siblings that could do a job for `child`, the one with the highest rank does it.
uint64_t RankOf(StoreId sibling, std::string_view child);

// One of `count` parents that share the children by rendezvous hashing.
struct Shard {
  uint32_t index = 0;
  uint32_t count = 1;
  uint32_t copies = 1;

  // Whether it is among the `copies` shards with the highest scores.
  bool Owns(std::string_view child) const;
  // As "I/N".
  std::string ToString() const;
};

}  // namespace gapless::replication
