#pragma once

#include <algorithm>
#include <cstdint>

namespace gapless::maintenance {

// The sizes of a data directory at which eviction starts and stops, under a cap.
struct CapMarks {
  // Between two checks comes a large write with its sealing, about 3 MiB. For a moment it can be in
  // the write-ahead log, in its flush and, in part, in a compaction.
  static constexpr uint64_t kMinHeadroomBytes = uint64_t{7} << 20;
  static constexpr uint64_t kHeadroomsPerCap = 20;
  // Each round of eviction rewrites some files, so it should be worth it.
  static constexpr uint64_t kMinRoundBytes = uint64_t{2} << 20;
  static constexpr uint64_t kRoundsPerCap = 32;

  explicit CapMarks(uint64_t bytes)
      : cap(bytes),
        high(cap - std::min(cap, std::max(kMinHeadroomBytes, cap / kHeadroomsPerCap))),
        low(high - std::min(high, std::max(kMinRoundBytes, cap / kRoundsPerCap))) {}

  // About the smallest cap under which eviction would leave `bytes` alone.
  static uint64_t CapWithRoomFor(uint64_t bytes) {
    uint64_t cap = bytes;
    while (CapMarks(cap).low < bytes) cap += bytes - CapMarks(cap).low;
    return cap;
  }

  uint64_t cap;
  uint64_t high;
  uint64_t low;
};

}  // namespace gapless::maintenance
