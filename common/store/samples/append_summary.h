#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/store/changes/change_tracker.h"

namespace gapless::store {

// Gathers which parts and times one revision's new samples fall in.
class AppendSummary {
 public:
  struct Entry {
    Part* part = nullptr;
    TimeRange range;
    TimeRange late;  // Not marked yet.
  };

  AppendSummary(const Catalog& catalog, Revision revision, size_t samples) : revision_(revision) {
    entries_.reserve(std::min(samples, catalog.loaded().size()));
  }

  [[gnu::always_inline]] void Note(Part& part, Time time) {
    if (!Has(part)) {
      part.summary_slot_ = static_cast<uint32_t>(entries_.size());
      entries_.push_back({.part = &part});
    }
    Entry& entry = entries_[part.summary_slot_];
    const TimeRange point = TimeRange::Closed(time, time);
    entry.range = entry.range.Hull(point);
    if (time > part.extent().before) return;
    if (entry.late.Hull(point).length() > entry.late.length() + kMaxMarkedHole) MarkLate(entry);
    entry.late = entry.late.Hull(point);
  }

  Revision revision() const { return revision_; }
  const std::vector<Entry>& entries() const { return entries_; }
  bool Has(const Part& part) const {
    return part.summary_slot_ < entries_.size() && entries_[part.summary_slot_].part == &part;
  }
  const Entry& EntryOf(const Part& part) const { return entries_[part.summary_slot_]; }

  // Call it after the last sample.
  void Finish() {
    for (Entry& entry : entries_) MarkLate(entry);
  }

 private:
  // Late samples further apart are marked apart, so that peers do not fetch what lies between.
  static constexpr Millis kMaxMarkedHole = std::chrono::minutes(10);

  void MarkLate(Entry& entry) const {
    if (entry.late.empty()) return;
    ChangeTracker::MarkChanged(*entry.part, std::exchange(entry.late, {}), revision_);
  }

  Revision revision_;
  std::vector<Entry> entries_;
};

}  // namespace gapless::store
