#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/child_store.h"
#include "common/tables/damage.h"

// Makes the block table and the block index agree, and finds what a part has lost. The functions
// come in pairs: for an index that is being made anew, and for one that can be trusted.
namespace gapless::store {

// Each takes one block of the table. If it is unreadable, it goes, and its key joins the holes.

// Gives it an entry.
absl::Status AdoptBlock(tables::WriteBuffer& buffer, const BlockKey& key, std::string_view bytes,
                        tables::Damage& damage);
// Deletes it unless it has one: it is back from its deletion, or is an earlier version.
absl::Status DropIfStray(tables::WriteBuffer& buffer, const BlockKey& key, std::string_view bytes,
                         tables::Damage& damage);

// What is left of one part's blocks.
struct IntactBlocks {
  TimeRange hull;
  uint64_t samples = 0;
  uint64_t bytes = 0;
  // Here a block may be missing, or be an earlier version without the samples that came late.
  std::vector<TimeRange> missing;
  // Contains the samples of series that the part's definition lacks. They are gone now.
  TimeRange nameless;
};

// Compares the entries with the part's record.
absl::StatusOr<IntactBlocks> CountBlocks(tables::WriteBuffer& buffer, ChildId child,
                                         const Part& part, const tables::Damage& damage);
// Reads the blocks that lie in `holes`, and replaces those that are lost by any earlier versions.
absl::StatusOr<IntactBlocks> CheckInHoles(tables::WriteBuffer& buffer, ChildId child,
                                          const Part& part,
                                          std::span<const tables::KeyRange> holes);

// Deletes some blocks of parts that the child does not have, from `from` on, and adds their times
// to `dropped`. Gives where to go on, or nothing at the end.
absl::StatusOr<std::optional<PartId>> DropOrphans(tables::WriteBuffer& buffer,
                                                  const ChildStore& child, PartId from,
                                                  TimeRange& dropped);

}  // namespace gapless::store
