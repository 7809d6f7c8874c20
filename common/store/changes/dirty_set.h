#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/store/catalog/catalog.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless::store {

// The commit in the making.
struct PendingCommit {
  explicit PendingCommit(tables::Tables& tables) : buffer(tables) {}

  bool empty() const { return edited_children.empty() && buffer.empty(); }

  tables::WriteBuffer buffer;
  std::vector<std::string> edited_children;
  std::vector<ChildId> cleared_children;
};

// Which records of one child the pending commit must write. Each owner of state marks its own
// changes here, and each record is encoded once, however often it has changed.
class DirtySet {
 public:
  DirtySet(PendingCommit& commit, std::string child) : commit_(commit), child_(std::move(child)) {}

  // The commit must visit the child, if only to end its revision.
  void MarkEdited() {
    if (!std::exchange(is_edited_, true)) commit_.edited_children.push_back(child_);
  }
  void MarkState() {
    MarkEdited();
    state_is_unsaved_ = true;
  }
  void MarkProgress() {
    MarkEdited();
    progress_is_unsaved_ = true;
  }
  void MarkPart(Part& part) {
    MarkEdited();
    if (!std::exchange(part.state_is_unsaved_, true)) parts_.push_back(part.id());
  }
  void MarkDefinition(Part& part) {
    part.definition_is_unsaved_ = true;
    MarkPart(part);
  }

  // Calls `save(kind, part)` for each marked record, with a null part for those of the child
  // itself, and forgets the marks.
  template <typename Save>
  void Drain(const Catalog& catalog, Save save) {
    for (const PartId id : std::exchange(parts_, {})) {
      Part* part = catalog.Find(id);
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
  const std::string child_;
  bool is_edited_ = false;
  bool state_is_unsaved_ = false;
  bool progress_is_unsaved_ = false;
  std::vector<PartId> parts_;
};

}  // namespace gapless::store
