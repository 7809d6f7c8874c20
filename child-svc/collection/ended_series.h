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

namespace gapless {

// What the series of a scrape target, or of the host metrics, are called.
struct CollectorLabels {
  std::string job;
  std::string instance;
  bool honor_labels = false;  // Its series may have any job and instance.
};

// Ends the series that the last run collected and this one does not. Without a stale marker, PromQL
// would count them for five more minutes beside the series that replace them.
//
// The store does not know by which way a series came in, so a SeriesRecord keeps those of each
// collector's latest row. For one thread at a time.
class EndedSeries {
 public:
  // `store` and `intake` outlive it.
  EndedSeries(Store& store, const Intake& intake, std::vector<CollectorLabels> collectors,
              const std::filesystem::path& file);

  // Before anything is written in this run. Markers are dated `now`, before the first new rows.
  absl::Status Load(Time now);

  // Note each batch of a write, and then call these before and after that write.
  void Note(size_t collector, const WriteBatch& rows);
  void BeforeWrite() { Save(); }
  void AfterWrite();

 private:
  using Key = SeriesRecord::Key;

  struct Collector {
    CollectorLabels labels;
    bool has_begun = false;
    // Of its latest row.
    uint64_t series_version = 0;
    std::vector<bool> is_current;
    std::vector<Key> latest;
  };
  // A series of the last run that this one has neither collected nor ended.
  struct Leftover {
    std::string child;
    SeriesName name;
    Time end;
    bool may_go_on = false;
  };

  void FindLeftovers(const ChildStore& child, Time now);
  std::vector<Key> DueLeftovers() const;
  absl::Status WriteMarkers(std::span<const Key> keys);
  void Save();

  Store& store_;
  const Intake& intake_;
  std::vector<Collector> collectors_;
  SeriesRecord record_;
  std::vector<Key> replaced_;  // They leave the record once the rows that end them are stored.
  absl::flat_hash_map<Key, Leftover> leftovers_;
  bool may_be_due_ = true;
};

}  // namespace gapless
