#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "child-svc/collection/series_record.h"
#include "child-svc/input/filtered_sink.h"
#include "common/store/store.h"

namespace gapless::child {

// The labels that a collector puts on its series.
struct CollectorLabels {
  std::string job;
  std::string instance;
  bool may_have_others = false;  // Its series may have any job and instance.
};

// Ends the series of the last run, and of removed collectors, that no collector has taken over.
// Without a stale marker, PromQL would count them for five more minutes beside the series that
// replace them.
//
// The store does not know which input wrote a series, so a SeriesRecord keeps the series of each
// collector's latest row. Not thread-safe.
class EndedSeries {
 public:
  // `store` and `intake` must outlive this object.
  EndedSeries(store::Store& store, const Intake& intake, const std::filesystem::path& file);

  // Call this before the run writes anything. The stale markers will be dated `now`, so that they
  // precede the first new rows.
  absl::Status Load(Time now);

  // The numbers of collectors rise. The last run's series wait for NoteAllAdded.
  void AddCollector(size_t collector, CollectorLabels labels);
  void NoteAllAdded();
  // The series that `markers` has are to end. Call this in place of Note.
  void RemoveCollector(size_t collector, const WriteBatch& markers);

  // For each write, call Note with each of its batches, then BeforeWrite, and at the end
  // AfterWrite.
  void Note(size_t collector, const WriteBatch& rows);
  void BeforeWrite() { Save(); }
  void AfterWrite();

 private:
  using Key = SeriesRecord::Key;

  static constexpr size_t kUnknownCollector = std::numeric_limits<size_t>::max();

  struct Collector {
    CollectorLabels labels;
    bool has_had_row = false;
    // These describe the collector's latest row.
    uint64_t series_version = 0;
    std::vector<bool> is_current;  // For each series: whether it has a sample, and no stale marker.
    std::vector<Key> latest;       // The keys of the current series, sorted.
  };
  // A series that has lost its collector, and has been neither collected again nor ended yet.
  struct Leftover {
    std::string child;
    SeriesName name;
    Time end;                   // The time for its stale marker.
    bool may_continue = false;  // False if the child's name or its filter now rules the series out.
    // Only collectors with lower numbers are awaited, or else a stream of new ones could put its
    // end off for good.
    size_t awaits_below = kUnknownCollector;
  };

  absl::Status FindLeftovers(const std::string& child, Time newest, size_t wanted, Time now);
  void NoteLeftovers(const std::string& child, const store::Part& part, Time now);
  std::vector<Key> DueLeftovers() const;
  absl::Status WriteMarkers(std::span<const Key> keys);
  void Save();

  store::Store& store_;
  const Intake& intake_;
  std::map<size_t, Collector> collectors_;
  size_t next_collector_ = 0;
  SeriesRecord record_;
  // The series of superseded rows. They stay in the record until the newer rows are stored, since a
  // crash before then would lose the stale markers in those rows.
  std::vector<Key> replaced_;
  absl::flat_hash_map<Key, Leftover> leftovers_;
  bool markers_may_be_due_ = true;
};

}  // namespace gapless::child
