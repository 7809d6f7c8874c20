#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "common/store/changes/dirty_set.h"
#include "common/store/child_state.h"

namespace gapless::store {

// For each child.
inline constexpr size_t kMaxSubscribers = 64;

// Keeps ChildState::subscribers: for each parent that copies a child from this store, the time
// after which it may lack samples. Retention spares those.
class SubscriberTable {
 public:
  SubscriberTable(SubscriberMap& subscribers, DirtySet& dirty, Revision now)
      : subscribers_(subscribers), dirty_(dirty), recent_since_(now) {}

  // Keeps everything for this subscriber until its first report.
  void Add(const std::string& name, bool is_presumed = false);
  void Remove(const std::string& name) {
    if (subscribers_.erase(name) > 0) dirty_.MarkState();
  }
  // Returns whether any was chosen.
  bool RemoveIf(absl::FunctionRef<bool(std::string_view)> is_chosen);
  // Their reports can no longer be trusted, so each needs everything again.
  void ForgetReports();

  // A subscriber says that at `complete_revision` it lacked nothing up to `complete_until`.
  void NoteReport(std::string_view name, Revision complete_revision, Time complete_until,
                  double completion);
  // A bundle of `revision` is being made for a subscriber that the table has.
  void NoteBundle(const std::string& name, Revision revision);
  // Nothing that `revision` wrote is earlier than `earliest`.
  void NoteWrite(Revision revision, Time earliest);
  void NoteEvicted(TimeRange range);

 private:
  SubscriberMap& subscribers_;
  DirtySet& dirty_;
  // The writes after `recent_since_`. A report is always a little out of date, and these tell
  // whether a late sample has come in the meantime.
  std::deque<std::pair<Revision, Time>> recent_writes_;
  Revision recent_since_;
};

}  // namespace gapless::store
