#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {

absl::Status ChildStore::Correct(Part& part, std::span<const Sample> wrong,
                                 std::span<const Sample> right) {
  absl::flat_hash_map<std::pair<DimensionId, int64_t>, uint64_t> wrong_bits;
  TimeRange range;
  for (const auto& [series, point] : wrong) {
    wrong_bits[{series.dimension, ToUnixMillis(point.time)}] = point.bits;
    range = range.Hull(TimeRange::Closed(point.time, point.time));
  }
  if (part.head().Overlaps(range)) GAPLESS_RETURN_IF_ERROR(SealPart(part));
  std::vector<BlockEntry> touched;
  GAPLESS_RETURN_IF_ERROR(blocks_.reader().ForEach(part.id(), part.sealed().Intersect(range),
                                                   [&](const BlockEntry& block) {
                                                     touched.push_back(block);
                                                     return true;
                                                   }));
  for (const BlockEntry& block : touched) {
    GAPLESS_ASSIGN_OR_RETURN(Columns kept, blocks_.reader().Decode(part.id(), block));
    for (Column& column : kept) {
      std::erase_if(column.points, [&](const Point& point) {
        const auto it = wrong_bits.find({column.dimension, ToUnixMillis(point.time)});
        return it != wrong_bits.end() && it->second == point.bits;
      });
    }
    if (CountSamples(kept) == block.header.samples) continue;
    std::erase_if(kept, [](const Column& column) { return column.points.empty(); });
    blocks_.Delete(part, block);
    for (codec::Block& rest : codec::EncodeBlocks(kept)) blocks_.Put(part, std::move(rest));
  }
  head_.ForgetTimes(part);
  dirty_.MarkPart(part);
  return Append(right, {}).status();
}

}  // namespace gapless::store
