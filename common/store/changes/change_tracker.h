#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "common/store/catalog/catalog.h"
#include "common/store/changes/change_feed.h"
#include "common/store/changes/dirty_set.h"
#include "common/store/changes/events.h"
#include "common/store/changes/subscribers.h"
#include "common/store/store_state.h"

namespace gapless::store {

// The entries of Part::changed. Past it they are joined, and a peer may fetch more than it missed.
inline constexpr size_t kMaxChangedSpans = 8;

// Gives each change to one child a revision, records on the parts what it touched, and tells the
// senders. An append is a revision of its own, which is its key in the log. All other edits between
// two appends or commits share one.
class ChangeTracker {
 public:
  ChangeTracker(StoreState& store_state, Catalog& catalog, SubscriberTable& subscribers,
                DirtySet& dirty)
      : store_state_(store_state), catalog_(catalog), subscribers_(subscribers), dirty_(dirty) {}

  // Contains the extent of every part.
  TimeRange extent() const { return extent_; }
  Revision last_change() const { return last_change_; }

  std::shared_ptr<ChangeFeed> Follow() { return feeds_.Add(); }
  bool is_followed() const { return !feeds_.empty(); }

  // The revision that edits share. It begins with the first call.
  Revision OpenRevision();
  void EndRevision();
  void NoteDefined(Part& part);
  // `range` of a part has changed other than by an append.
  void Touch(Part& part, TimeRange range);
  void SetLedger(Part& part, Ledger ledger);
  // Saves nothing, for a store that cannot be written.
  static void ShowLedger(Part& part, Ledger ledger);

  // An append calls these in order, and the two in the middle for each part that it wrote.
  Revision BeginAppend();
  static void MarkChanged(Part& part, TimeRange range, Revision revision);
  void NoteWrite(Part& part, TimeRange range, Revision revision);
  void Publish(Change change, Time earliest);

  // These take what was read from the disk.
  void LoadRevision(Revision revision);
  void LoadExtent(TimeRange extent) { extent_ = extent_.Hull(extent); }
  void Load(Part& part, Revision defined, TimeRange extent, Revision revision,
            const IntervalMap<Revision>& changed, Ledger ledger);

  // Call it before all parts are removed.
  void Clear();

 private:
  Revision Join(const Part& part);

  StoreState& store_state_;
  Catalog& catalog_;
  SubscriberTable& subscribers_;
  DirtySet& dirty_;

  TimeRange extent_;
  Revision last_change_{};

  std::optional<Change> open_;
  Time open_earliest_;
  Listeners<ChangeFeed> feeds_;
};

}  // namespace gapless::store
