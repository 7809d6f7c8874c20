#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/store/store.h"

// The steps that housekeeping is made of. Each is one short transaction. Its failure shows in the
// store's stats, so the caller only has to stop.
namespace gapless::maintenance {

// What one job does in one tick, so that a clean stop does not wait long for the tick.
inline constexpr size_t kMaxStepsPerTick = 64;

absl::StatusOr<std::vector<std::string>> ChildNames(store::Store& store);

// Commits what `edit` does to a child.
absl::Status EditChild(store::Store& store, std::string_view child,
                       absl::FunctionRef<absl::Status(store::ChildStore&)> edit);

// Takes one step of a seal pass, and begins one if there is none. Returns whether it has ended.
absl::StatusOr<bool> SealStep(store::Store& store, std::string_view child);

// Drops the notes about children that the store no longer has. `notes` is a map by name.
void DropNotesOfRemoved(const store::ChildStores& children, auto& notes) {
  if (notes.size() <= children.size()) return;
  std::erase_if(notes, [&](const auto& note) { return !children.contains(note.first); });
}

}  // namespace gapless::maintenance
