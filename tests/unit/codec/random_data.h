#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "common/model/sample.h"

namespace gapless::codec {

// Seeded inputs, shaped to reach every way in which the codecs can write something down.
class RandomData {
 public:
  explicit RandomData(uint64_t seed) : random_(seed) {}

  uint64_t Bits() { return random_(); }
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  bool OneIn(uint64_t chances) { return Below(chances) == 0; }

  // Strictly rising: regular, jittered, with gaps or erratic, up to both ends of kAllTime.
  std::vector<Time> Times(size_t count);

  // Constants, counters, decimals that are exact or a little off, cycles, noise and odd values.
  std::vector<uint64_t> Values(size_t count);

  std::vector<Point> Points(const std::vector<Time>& times);

  // Columns that are full, sparse, short-lived or on times of their own.
  Columns Part(size_t max_rows, size_t max_dimensions);

  // The samples of a few parts, by series, by time or shuffled, and cut into batches.
  std::vector<std::vector<Sample>> Batches(size_t max_rows);

  // `bytes` with a few of them changed.
  std::string Damage(std::string bytes);

 private:
  uint64_t OddValue();
  uint64_t Magnitude(int max_bits) { return Below(uint64_t{2} << Below(max_bits)); }

  std::mt19937_64 random_;
};

}  // namespace gapless::codec
