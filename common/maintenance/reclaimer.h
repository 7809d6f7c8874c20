#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "absl/status/status.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// Gives back the space of the write-ahead log and of the store's own. It compacts a catalog only if
// that is small, and leaves a large one to RocksDB.
absl::Status ReclaimState(store::Store& store);

// Gives the space of expired and forgotten data back. That data is always the start of a child's
// keys, so it is found again after a restart without any record of it.
class Reclaimer {
 public:
  explicit Reclaimer(store::Store& store) : store_(store) {}

  void NoteDeleted(store::ChildId child, const tables::KeyRange& blocks);
  absl::Status Tick(Instant now);
  // Gives back the space of all that has been noted, without waiting for its turn.
  absl::Status Reclaim();

  // Flushes the write-ahead log, and compacts each table that is small enough for it to be quick.
  absl::Status Tidy(const std::function<bool()>& is_late);

 private:
  absl::Status FindGarbage();

  store::Store& store_;
  const std::shared_ptr<store::EventQueue> events_ = store_.Watch();
  std::map<store::ChildId, tables::KeyRange> garbage_;
  Instant next_;
};

}  // namespace gapless::maintenance
