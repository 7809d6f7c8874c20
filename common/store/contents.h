#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "common/store/child_store.h"
#include "common/tables/tables.h"

namespace gapless::store {

// The repairs in the life of a data directory.
struct Repairs {
  uint64_t count = 0;
  std::string last;  // Its cause and what was lost, for people.
};

inline ChildId UnusedChildId(const ChildStores& children) {
  uint32_t next = 0;
  for (const auto& [name, child] : children) next = std::max(next, Raw(child.id()) + 1);
  return ChildId{next};
}

// All that a store holds in memory. A reload replaces it whole.
struct Contents {
  explicit Contents(tables::Tables& open_tables) : tables(open_tables), commit(open_tables) {}

  ChildStore& AddChild(ChildId id, const ChildState& child) {
    return children.try_emplace(child.name, state, commit, id, child).first->second;
  }

  tables::Tables& tables;
  StoreState state;
  PendingCommit commit;
  ChildStores children;
  Repairs repairs;
  absl::Status write_fault;
  uint64_t counted_bytes = 0;  // Of the buffer's, in StoreStats::written_bytes.
  // Whether each child was a replica when this run last checked the backup of its name.
  std::map<ChildId, bool> name_backups;
};

}  // namespace gapless::store
