#pragma once

#include <memory>
#include <string>
#include <utility>

#include "common/maintenance/disk_cap.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// Brings back what a repair had to leave out, once the tables that it replaced can be read whole:
// a missing file has been put back, say. The store has gone on meanwhile under other part numbers,
// so the archive's samples are written into it by name, and those that it has count as duplicates.
class ArchiveMerger {
 public:
  ArchiveMerger(store::Store& store, tables::Disk& disk, DiskCap& cap, Warning warn)
      : store_(store), disk_(disk), cap_(cap), warn_(std::move(warn)) {}

  // Does a tick's worth of work. After an error it goes on from the same place.
  absl::Status Tick();
  bool is_busy() const { return archive_ != nullptr; }

 private:
  // Returns whether the archive is done.
  absl::StatusOr<bool> Step();
  absl::Status MergeSome(const store::ChildStore& from, store::ChildStore& into);
  absl::Status CloseSomeGaps(const store::ChildStore& from, store::ChildStore& into);
  absl::Status MergeColumns(const store::Part& part, const Columns& columns,
                            store::ChildStore& into);

  store::Store& store_;
  tables::Disk& disk_;
  DiskCap& cap_;
  const Warning warn_;

  tables::Disk::MendedArchive found_;
  std::unique_ptr<store::Store> archive_;
  // What is left starts with this part's samples after this time.
  struct Position {
    std::string child;
    PartId part{};
    Time after;
    // Then `part` is one of the store's own, whose gaps are being closed.
    bool has_all_samples = false;
  } position_;
  absl::Status archive_read_;
  uint64_t merged_samples_ = 0;
};

}  // namespace gapless::maintenance
