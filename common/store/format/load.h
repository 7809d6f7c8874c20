#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/child_store.h"
#include "common/store/repair/damage.h"

namespace gapless {

using ChildStores = std::map<std::string, std::unique_ptr<ChildStore>, std::less<>>;

// Reads the state table into `journal` and the result, and replays the log. It reads no blocks.
absl::StatusOr<ChildStores> Load(Tables& disk, StoreState& store_state);

// What a damaged state table lacks of one child.
struct LoadLosses {
  // Contains the samples that were found without a part or a series.
  TimeRange nameless;
  // Part of the log is missing. Each part that may have had rows in it is whole up to this time.
  std::map<PartId, Time> whole_until;
  // Then, the revision of the last record before the first missing one.
  std::optional<Revision> log_whole_until;
};

struct PartialLoad {
  ChildStores children;
  std::map<ChildId, LoadLosses> losses;
};

// Load for a repair. It stages the deletion of each record that makes no sense, and adds it to the
// holes. The result breaks invariants, and the log no longer fits it.
absl::StatusOr<PartialLoad> LoadPartially(Tables& disk, StoreState& store_state, Damage& damage);

}  // namespace gapless
