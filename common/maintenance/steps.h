#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/store/samples/evict.h"
#include "common/store/store.h"

// The steps that housekeeping is made of. Each is one short transaction. Its failure shows in the
// store's stats, so the caller only has to stop.
namespace gapless {

// What one job does in one tick, so that a clean stop does not wait long for the tick.
inline constexpr size_t kMaxStepsPerTick = 64;

// Commits what `edit` does to a child.
absl::Status EditChild(Store& store, std::string_view child,
                       absl::FunctionRef<absl::Status(ChildStore&)> edit);

// Takes one step of a seal pass, and begins one if there is none. Returns whether it has ended.
absl::StatusOr<bool> SealStep(Store& store, std::string_view child);

// Takes the step of an eviction that follows `last`.
absl::StatusOr<Eviction> EvictStep(ChildStore& child, Time until, GapReason reason,
                                   const Eviction& last);

// The key of a child's oldest block.
absl::StatusOr<std::optional<BlockKey>> FirstBlock(ChildStore& child);

// Drops the notes about children that the store no longer has. `notes` is a map by name.
void DropNotesOfRemoved(const ChildStores& children, auto& notes) {
  if (notes.size() <= children.size()) return;
  std::erase_if(notes, [&](const auto& note) { return !children.contains(note.first); });
}

// The smallest range that contains both, which are of one table.
KeyRange Hull(const KeyRange& a, const KeyRange& b);

absl::Status Reclaim(Store& store, const KeyRange& range);

}  // namespace gapless
