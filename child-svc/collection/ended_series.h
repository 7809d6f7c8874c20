#pragma once

#include <cstddef>
#include <filesystem>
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
  bool honor_labels = false;  // Its series may have any job and instance.
};

// Ends the series that the last run collected and this one does not. Without a stale marker, PromQL
// would count them for five more minutes beside the series that replace them.
//
// The store does not know which input wrote a series, so a SeriesRecord keeps the series of each
// collector's latest row. Not thread-safe.
class EndedSeries {
 public:
  // `store` and `intake` must outlive this object.
  EndedSeries(store::Store& store, const Intake& intake, std::vector<CollectorLabels> collectors,
              const std::filesystem::path& file);

  // Call this before the run writes anything. The stale markers will be dated `now`, so that they
  // precede the first new rows.
  absl::Status Load(Time now);

  // For each write, call Note with each of its batches, then BeforeWrite, and at the end
  // AfterWrite.
  void Note(size_t collector, const WriteBatch& rows);
  void BeforeWrite() { Save(); }
  void AfterWrite();

 private:
  using Key = SeriesRecord::Key;

  struct Collector {
    CollectorLabels labels;
    bool has_had_row = false;
    // These describe the collector's latest row.
    uint64_t series_version = 0;
    std::vector<bool> is_current;  // For each series: whether it has a sample, and no stale marker.
    std::vector<Key> latest;       // The keys of the current series.
  };
  // A series of the last run that this run has neither collected nor ended yet.
  struct Leftover {
    std::string child;
    SeriesName name;
    Time end;                   // The time for its stale marker.
    bool may_continue = false;  // False if the child's name or its filter now rules the series out.
  };

  absl::Status FindLeftovers(const std::string& child, Time newest, size_t wanted, Time now);
  void NoteLeftovers(const std::string& child, const store::Part& part, Time now);
  std::vector<Key> DueLeftovers() const;
  absl::Status WriteMarkers(std::span<const Key> keys);
  void Save();

  store::Store& store_;
  const Intake& intake_;
  std::vector<Collector> collectors_;
  SeriesRecord record_;
  // The series of superseded rows. They stay in the record until the newer rows are stored, since a
  // crash before then would lose the stale markers in those rows.
  std::vector<Key> replaced_;
  absl::flat_hash_map<Key, Leftover> leftovers_;
  bool markers_may_be_due_ = true;
};

}  // namespace gapless::child
