#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "common/store/source.h"

namespace gapless {

// Gathers which charts and times one revision's new samples fall in, and then updates the charts.
// An append and its replay from the log both go through it, so they leave the same state.
class WriteTally {
 public:
  struct Entry {
    Chart* chart = nullptr;
    TimeRange range;
    TimeRange late;  // Not marked yet.
  };

  WriteTally(const Source& source, Revision revision, size_t samples) : revision_(revision) {
    entries_.reserve(std::min(samples, source.catalog().charts().size()));
  }

  [[gnu::always_inline]] void Note(Chart& chart, Time time) {
    if (!Has(chart)) {
      chart.tally_slot = static_cast<uint32_t>(entries_.size());
      entries_.push_back({.chart = &chart});
    }
    Entry& entry = entries_[chart.tally_slot];
    const TimeRange point = TimeRange::Closed(time, time);
    entry.range = entry.range.Hull(point);
    if (time > chart.extent.before) return;
    if (entry.late.Hull(point).length() > entry.late.length() + kMaxMarkedHole) MarkLate(entry);
    entry.late = entry.late.Hull(point);
  }

  Revision revision() const { return revision_; }
  const std::vector<Entry>& entries() const { return entries_; }
  bool Has(const Chart& chart) const {
    return chart.tally_slot < entries_.size() && entries_[chart.tally_slot].chart == &chart;
  }
  const Entry& EntryOf(const Chart& chart) const { return entries_[chart.tally_slot]; }

  // `streamed` says that the samples are live rows from the chart's source. Returns a range that
  // contains them all.
  TimeRange Apply(Source& source, bool streamed) {
    TimeRange written;
    for (Entry& entry : entries_) {
      Chart& chart = *entry.chart;
      MarkLate(entry);
      source.NoteWrite(chart, entry.range, revision_);
      if (streamed) chart.known_until = std::max(chart.known_until, {entry.range.before});
      written = written.Hull(entry.range);
    }
    return written;
  }

 private:
  // Late samples further apart are marked apart, so that peers do not fetch what lies between.
  static constexpr Millis kMaxMarkedHole = std::chrono::minutes(10);

  void MarkLate(Entry& entry) const {
    if (entry.late.empty()) return;
    Source::MarkChanged(*entry.chart, std::exchange(entry.late, {}), revision_);
  }

  Revision revision_;
  std::vector<Entry> entries_;
};

}  // namespace gapless
