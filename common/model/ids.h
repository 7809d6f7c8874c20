#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/base/raw.h"

namespace gapless {

// Random, and fixed for the life of a data directory.
enum class StoreId : uint64_t {};

// Random, and new each time that a store is opened.
enum class RunId : uint64_t {};

// Rises with each change to a store. An empty store is at revision 0.
enum class Revision : uint64_t {};

// Names a part among those of one child in one store. Never reused.
enum class PartId : uint32_t {};

// A series' position in its part. Each series of a chart is called a dimension.
using DimensionId = uint8_t;

// A chart with more series than this spreads over several parts, each stored and replicated on its
// own. That bounds every block, record and message.
inline constexpr size_t kMaxDimensions = 64;

// Bit N stands for dimension N.
using DimensionMask = uint64_t;
inline constexpr DimensionMask kAllDimensions = ~DimensionMask{0};
constexpr DimensionMask MaskOf(size_t dimension) { return DimensionMask{1} << dimension; }
constexpr DimensionMask MaskOfFirst(size_t count) {
  return count >= kMaxDimensions ? kAllDimensions : MaskOf(count) - 1;
}

struct SeriesRef {
  PartId part{};
  DimensionId dimension = 0;

  friend auto operator<=>(const SeriesRef&, const SeriesRef&) = default;

  template <typename H>
  friend H AbslHashValue(H state, SeriesRef ref) {
    return H::combine(std::move(state), ref.part, ref.dimension);
  }
};

}  // namespace gapless
