#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/store/part_cache.h"
#include "common/store/store_state.h"
#include "common/tables/tables.h"

// A rebuild reads a whole store, and makes its records agree. It repairs damage, and it migrates a
// store of format 1, which is one that lacks the derived records.
//
// Damage is handled in two layers. The disk finds out which keys it can no longer read, and makes
// the rest readable again (Disk::Salvage, Tables::SkipBadBlocks). It knows nothing of samples. A
// rebuild then works out which samples those keys held, and records them as lost, so that the store
// never passes for whole. A recorded span may be wider than the loss, and is never narrower.
//
// The derived records are made anew unless the state table is whole. The stages are:
//
//  1. Blocks. Drop those that are unreadable, and give the others their entries. Merge the versions
//     of a block that have both come back.
//  2. Catalog. Take in each part whose records make sense.
//  3. Parts. Replay the log, and note where it is broken. Mark as damaged what each part may lack.
//     One whose blocks hold as many samples as its record says has lost none. What cannot be pinned
//     on a part becomes a nameless loss of its child. A copy also wants these spans again.
//
// If the state table had a hole, the store takes a new id. Any record may then be older than the
// others, so revisions that peers have seen can no longer be trusted.
//
// It commits as it goes, with its place. So its memory is bounded, and it resumes after a kill.
namespace gapless::store {

enum class RebuildNeed : uint8_t { kNone, kMigration, kRepair };

absl::StatusOr<RebuildNeed> FindRebuildNeed(tables::Tables& tables);

// `stage` is for people, and `done` is the share of that stage, from 0 to 1.
using RebuildProgress = std::function<void(RebuildNeed need, std::string_view stage, double done)>;

struct RebuildOptions {
  // The damage that was met, if any. It is for the report.
  absl::Status cause;
  // The child that the store collects, if any.
  std::string own_child;
  // Begins a run, and takes a new store id if there is no earlier run.
  std::function<void(StoreState&)> begin_run;
  // Otherwise damage is an error.
  bool may_repair = true;
  CacheOptions cache;
  RebuildProgress report;  // May be empty.
};

absl::Status Rebuild(tables::Tables& tables, const RebuildOptions& options);

}  // namespace gapless::store
