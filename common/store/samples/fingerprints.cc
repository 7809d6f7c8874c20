#include "common/store/samples/fingerprints.h"

#include <xxhash.h>

#include <array>
#include <bit>
#include <vector>

#include "absl/container/btree_map.h"
#include "common/base/status.h"

namespace gapless::store {

absl::StatusOr<Fingerprint> FingerprintOf(const ChildStore& child, const Part& part,
                                          TimeRange range, DimensionMask series) {
  std::array<Fingerprint, kMaxDimensions> times;
  std::vector<BlockEntry> to_read;
  const auto add_entry = [&](const BlockEntry& entry) {
    const DimensionMask wanted = entry.header.dimensions & series;
    if (!entry.times_hash || !range.Contains(entry.range())) {
      if (wanted != 0) to_read.push_back(entry);
      return true;
    }
    for (DimensionMask rest = wanted; rest != 0; rest &= rest - 1) {
      times.at(std::countr_zero(rest)) += {entry.header.rows, *entry.times_hash};
    }
    return true;
  };
  const BlockReader reader = child.blocks().reader();
  GAPLESS_RETURN_IF_ERROR(reader.ForEach(part.id(), range.Intersect(part.sealed()), add_entry));
  for (const BlockEntry& entry : to_read) {
    GAPLESS_ASSIGN_OR_RETURN(const auto block, reader.Read(part.id(), entry));
    if (block) GAPLESS_RETURN_IF_ERROR(codec::AddTimes(block->bytes, range, times));
  }
  if (part.head().Overlaps(range)) {
    for (const auto& [dimension, points, payloads] : Head::Decode(part, range, series)) {
      for (const Point point : points) times.at(dimension).AddTime(point.time);
    }
  }

  Fingerprint all;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if ((series & MaskOf(i)) == 0) continue;
    const std::string_view labels = part.dimensions()[i].labels.packed();
    // An odd factor loses no bit of the sum.
    all +=
        {times.at(i).samples, times.at(i).hash * (XXH3_64bits(labels.data(), labels.size()) | 1)};
  }
  return all;
}

absl::StatusOr<Fingerprint> FingerprintOf(const ChildStore& child,
                                          std::span<const SeriesRef> series, TimeRange range) {
  absl::btree_map<PartId, DimensionMask> by_part;
  for (const auto [id, dimension] : series) by_part[id] |= MaskOf(dimension);
  Fingerprint all;
  for (const auto& [id, dimensions] : by_part) {
    GAPLESS_ASSIGN_OR_RETURN(const Part* part, child.catalog().Find(id));
    if (part == nullptr) continue;
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint some,
                             FingerprintOf(child, *part, range, dimensions));
    all += some;
  }
  return all;
}

absl::StatusOr<TimeRange> FirstHeldIn(const ChildStore& child, const Part& part, TimeRange range) {
  GAPLESS_ASSIGN_OR_RETURN(const auto block, child.blocks().First(part, range));
  if (block) return block->range();
  return part.head().Overlaps(range) ? part.head() : TimeRange{};
}

}  // namespace gapless::store
