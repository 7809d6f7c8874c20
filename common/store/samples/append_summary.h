#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "common/store/child_store.h"

namespace gapless {

// Gathers which parts and times one revision's new samples fall in, and then updates the parts.
// An append and its replay from the log both go through it, so they leave the same state.
class AppendSummary {
 public:
  struct Entry {
    Part* part = nullptr;
    TimeRange range;
    TimeRange late;  // Not marked yet.
  };

  AppendSummary(const ChildStore& child, Revision revision, size_t samples) : revision_(revision) {
    entries_.reserve(std::min(samples, child.catalog().parts().size()));
  }

  [[gnu::always_inline]] void Note(Part& part, Time time) {
    if (!Has(part)) {
      part.summary_slot = static_cast<uint32_t>(entries_.size());
      entries_.push_back({.part = &part});
    }
    Entry& entry = entries_[part.summary_slot];
    const TimeRange point = TimeRange::Closed(time, time);
    entry.range = entry.range.Hull(point);
    if (time > part.extent.before) return;
    if (entry.late.Hull(point).length() > entry.late.length() + kMaxMarkedHole) MarkLate(entry);
    entry.late = entry.late.Hull(point);
  }

  Revision revision() const { return revision_; }
  const std::vector<Entry>& entries() const { return entries_; }
  bool Has(const Part& part) const {
    return part.summary_slot < entries_.size() && entries_[part.summary_slot].part == &part;
  }
  const Entry& EntryOf(const Part& part) const { return entries_[part.summary_slot]; }

  // `streamed` says that the samples are live rows from the part's source. Returns a range that
  // contains them all.
  TimeRange Apply(ChildStore& child, bool streamed) {
    TimeRange written;
    for (Entry& entry : entries_) {
      Part& part = *entry.part;
      MarkLate(entry);
      child.NoteWrite(part, entry.range, revision_);
      if (streamed) part.known_until = std::max(part.known_until, {entry.range.before});
      written = written.Hull(entry.range);
    }
    return written;
  }

 private:
  // Late samples further apart are marked apart, so that peers do not fetch what lies between.
  static constexpr Millis kMaxMarkedHole = std::chrono::minutes(10);

  void MarkLate(Entry& entry) const {
    if (entry.late.empty()) return;
    ChildStore::MarkChanged(*entry.part, std::exchange(entry.late, {}), revision_);
  }

  Revision revision_;
  std::vector<Entry> entries_;
};

}  // namespace gapless
