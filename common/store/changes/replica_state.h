#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "common/store/catalog/catalog.h"
#include "common/store/changes/dirty_set.h"
#include "common/store/child_state.h"

namespace gapless::store {

// Some series that upstream has in this part are stored in another. The gaps of this part are then
// theirs too, whatever becomes of its own series.
inline bool SpeaksForOtherParts(const Part& part) {
  return std::ranges::any_of(part.bound_series(),
                             [&](SeriesRef series) { return series.part != part.id(); });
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

  // `series` becomes Part::bound_series.
  void SetBinding(Part& part, std::optional<Binding> binding, std::vector<SeriesRef> series = {}) {
    catalog_.NoteBinding(part, binding);
    Index(part, binding, std::move(series));
    dirty_.MarkPart(part);
  }

  void SetKnown(Part& part, std::optional<Time> until, Revision revision) {
    SetKnownUntil(part, until);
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
    SetKnownUntil(part, std::max(part.known_until(), {until}));
  }
  static void SetKnownUntil(Part& part, std::optional<Time> until) {
    part.has_known_until_ = until.has_value();
    part.known_until_ = until.value_or(Time());
  }

  void Load(const Progress& progress) { progress_ = progress; }
  void Load(Part& part, std::optional<Binding> binding, std::vector<SeriesRef> series,
            std::optional<Time> known_until, Revision known_revision) {
    Index(part, binding, std::move(series));
    SetKnownUntil(part, known_until);
    part.known_revision_ = known_revision;
  }
  void Unload(Part& part) { Index(part, std::nullopt, {}); }

  void UnbindLoaded() {
    for (const auto& [id, part] : std::exchange(by_remote_id_, {})) Put(*part, std::nullopt, {});
  }

  void Clear() {
    by_remote_id_.clear();
    EditProgress() = {};
  }

  void Index(Part& part, std::optional<Binding> binding, std::vector<SeriesRef> series) {
    if (part.is_bound_) by_remote_id_.erase(part.remote_id_);
    Put(part, binding, std::move(series));
    if (part.is_bound_) by_remote_id_[part.remote_id_] = &part;
  }
  static void Put(Part& part, std::optional<Binding> binding, std::vector<SeriesRef> series) {
    const auto [remote_id, remote_dimensions] = binding.value_or(Binding());
    part.is_bound_ = binding.has_value();
    part.remote_id_ = remote_id;
    part.remote_dimensions_ = std::min<size_t>(remote_dimensions, kMaxDimensions);
    part.SetExtra(&Part::Extras::bound_series, std::move(series));
  }

  Catalog& catalog_;
  DirtySet& dirty_;
  Progress progress_;
  Parts by_remote_id_;
};

}  // namespace gapless::store
