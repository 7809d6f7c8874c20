#pragma once

#include <utility>
#include <vector>

#include "common/base/mutex.h"
#include "common/store/catalog/catalog.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless::store {

class ChildStore;

// The commit in the making. Children may be edited side by side, so each adds itself under a lock.
struct PendingCommit {
  explicit PendingCommit(tables::Tables& tables) : buffer(tables) {}

  bool empty() const { return edited_children.empty() && buffer.empty(); }

  tables::WriteBuffer buffer;
  Mutex editing_mutex;
  std::vector<ChildStore*> edited_children;
  std::vector<ChildId> cleared_children;
};

// Which records of one child the pending commit must write. Each owner of state marks its own
// changes here, and each record is encoded once, however often it has changed.
class DirtySet {
 public:
  DirtySet(PendingCommit& commit, ChildStore& child) : commit_(commit), child_(child) {}

  // The commit must visit the child, if only to end its revision.
  void MarkEdited() {
    if (std::exchange(is_edited_, true)) return;
    const MutexLock lock(commit_.editing_mutex);
    commit_.edited_children.push_back(&child_);
  }
  void MarkState() {
    MarkEdited();
    state_is_unsaved_ = true;
  }
  // For what may be lost in a crash, and is not worth a sync of its own. The child's next commit
  // saves it, and only a second mark before then asks for a commit.
  void MarkStateForLater() {
    if (std::exchange(state_is_unsaved_, true)) MarkEdited();
  }
  void MarkProgress() {
    MarkEdited();
    progress_is_unsaved_ = true;
  }
  void MarkPart(Part& part) {
    MarkEdited();
    if (!std::exchange(part.state_is_unsaved_, true)) parts_.push_back(part.id());
  }
  // For a store that cannot be written. It keeps the part in memory.
  static void MarkUnsavable(Part& part) { part.state_is_unsaved_ = true; }
  void MarkDefinition(Part& part) {
    part.definition_is_unsaved_ = true;
    MarkPart(part);
  }

  // Calls `save(kind, part)` for each marked record, with a null part for those of the child
  // itself, and forgets the marks.
  template <typename Save>
  void Drain(const Catalog& catalog, Save save) {
    for (const PartId id : std::exchange(parts_, {})) {
      Part* part = catalog.FindLoaded(id);
      if (part == nullptr) continue;
      if (std::exchange(part->definition_is_unsaved_, false)) {
        save(RecordKind::kPartDefinition, part);
      }
      part->state_is_unsaved_ = false;
      save(RecordKind::kPartState, part);
    }
    if (std::exchange(state_is_unsaved_, false)) save(RecordKind::kChild, nullptr);
    if (std::exchange(progress_is_unsaved_, false)) save(RecordKind::kProgress, nullptr);
    is_edited_ = false;
  }

 private:
  PendingCommit& commit_;
  ChildStore& child_;
  bool is_edited_ = false;
  bool state_is_unsaved_ = false;
  bool progress_is_unsaved_ = false;
  std::vector<PartId> parts_;
};

}  // namespace gapless::store
