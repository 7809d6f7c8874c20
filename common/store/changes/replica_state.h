#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "common/store/catalog/catalog.h"
#include "common/store/changes/dirty_set.h"
#include "common/store/child_state.h"

namespace gapless::store {

// Some series that upstream has in this part are stored in another. The gaps of this part are then
// theirs too, whatever becomes of its own series.
inline bool SpeaksForOtherParts(const Part& part) {
  return part.binding() && std::ranges::any_of(part.binding()->series, [&](SeriesRef series) {
           return series.part != part.id();
         });
}

// How far the copy of a child has come, and what its parts are called upstream.
class ReplicaState {
 public:
  using Parts = absl::btree_map<PartId, Part*>;

  ReplicaState(Catalog& catalog, DirtySet& dirty) : catalog_(catalog), dirty_(dirty) {}

  const Progress& progress() const { return progress_; }
  const Parts& loaded_by_remote_id() const { return by_remote_id_; }
  absl::StatusOr<Part*> FindByRemoteId(PartId remote_id) const {
    const auto it = by_remote_id_.find(remote_id);
    return it == by_remote_id_.end() ? catalog_.LoadByRemoteId(remote_id) : it->second;
  }

  Progress& EditProgress() {
    dirty_.MarkProgress();
    return progress_;
  }

  void SetBinding(Part& part, std::optional<Binding> binding) {
    catalog_.NoteBinding(part, binding);
    Index(part, std::move(binding));
    dirty_.MarkPart(part);
  }

  void SetKnown(Part& part, std::optional<Time> until, Revision revision) {
    part.known_until_ = until;
    part.known_revision_ = revision;
    dirty_.MarkPart(part);
  }

  void AdvanceKnown(Part& part, Time until) {
    NoteStreamed(part, until);
    dirty_.MarkPart(part);
  }

 private:
  friend class ChildStore;

  // Saves nothing. The log has the rows, and its replay comes here again.
  static void NoteStreamed(Part& part, Time until) {
    part.known_until_ = std::max(part.known_until_, {until});
  }

  void Load(const Progress& progress) { progress_ = progress; }
  void Load(Part& part, std::optional<Binding> binding, std::optional<Time> known_until,
            Revision known_revision) {
    Index(part, std::move(binding));
    part.known_until_ = known_until;
    part.known_revision_ = known_revision;
  }
  void Unload(Part& part) { Index(part, std::nullopt); }

  void UnbindLoaded() {
    for (const auto& [id, part] : std::exchange(by_remote_id_, {})) part->binding_.reset();
  }

  void Clear() {
    by_remote_id_.clear();
    EditProgress() = {};
  }

  void Index(Part& part, std::optional<Binding> binding) {
    if (part.binding_) by_remote_id_.erase(part.binding_->remote_id);
    part.binding_ = std::move(binding);
    if (part.binding_) by_remote_id_[part.binding_->remote_id] = &part;
  }

  Catalog& catalog_;
  DirtySet& dirty_;
  Progress progress_;
  Parts by_remote_id_;
};

}  // namespace gapless::store
