#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "common/base/parallel_for.h"
#include "common/store/child_store.h"
#include "common/tables/tables.h"

namespace gapless::store {

// Of one child, or of all.
struct Sizes {
  size_t charts = 0;
  size_t series = 0;
  size_t unindexed_parts = 0;
  size_t head_bytes = 0;
};

// All that a store holds in memory. A reload replaces it whole.
struct Contents {
  Contents(tables::Tables& open_tables, CacheOptions cache_options)
      : tables(open_tables), commit(open_tables), cache(cache_options) {}

  ChildId UnusedChildId() const;
  ChildStore& AddChild(ChildId id, const ChildState& child);
  // Leaves no trace of the child.
  void RemoveChild(ChildStore& child);

  // Writes and syncs all edits, and then trims the cache. After an error, reload the contents.
  absl::Status Commit();
  void StageClock();
  // Brings `sizes` up to date for a child.
  void Measure(const ChildStore& child);

  tables::Tables& tables;
  StoreState state;
  PendingCommit commit;
  std::optional<std::string> unsaved_clock;  // A RetentionClock that waits for a commit.
  PartCache cache;
  // Of the block table, in a store that cannot record what they held.
  std::vector<tables::KeyRange> unrecorded_holes;
  ChildStores children;
  Sizes sizes;
  Repairs repairs;
  absl::Status write_fault;
  uint64_t counted_bytes = 0;  // Of the buffer's, in StoreStats::written_bytes.
  ParallelFor parallel_for = SerialFor;

 private:
  void StageNameBackup(const ChildStore& child);

  absl::flat_hash_map<ChildId, Sizes> child_sizes_;
  // Whether each child was a replica when this run last checked the backup of its name.
  absl::flat_hash_map<ChildId, bool> name_backups_;
};

}  // namespace gapless::store
