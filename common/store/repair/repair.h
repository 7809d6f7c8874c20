#pragma once

#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "common/store/format/load.h"
#include "common/store/repair/damage.h"
#include "common/store/store_state.h"

namespace gapless {

// Whether a salvage has left its findings in the tables.
absl::StatusOr<bool> AwaitsRepair(Tables& tables);

// Makes readable tables consistent again, in one commit, and records what they have lost. It reads
// all of both. `cause` is for the report. `stage_run` begins a run, and a store if there are none.
absl::Status Repair(Tables& tables, const absl::Status& cause,
                    const std::function<void(StoreState&)>& stage_run);

// Makes the tables skip their bad blocks, and stages what the loaded `sources` have lost there.
// Without `may_write`, the ledgers change in memory alone, and nothing is staged. Returns the
// repairs so far, or nothing if there was no hole. After an error, reload the sources.
absl::StatusOr<std::optional<Repairs>> RepairHoles(Tables& tables, StoreState& store_state,
                                                   const ChildStores& children, bool may_write);

absl::StatusOr<Repairs> ReadRepairs(WriteBuffer& buffer);

}  // namespace gapless
