#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/replication/receive/binder.h"
#include "common/replication/status.h"

namespace gapless::replication {

// Keeps one child's active series under --max-series, for one subscription.
//
// Series that the parent has go on flowing. Samples of those that find no room are left out, and
// Progress::withheld records their span. The parent then reports no further complete revision, so
// the sender keeps those samples, and defines their series again to a later subscription.
class SeriesGate {
 public:
  // A `limit` of 0 is none.
  SeriesGate(store::ChildStore& child, size_t limit, ChannelCounters& counters)
      : child_(child), limit_(limit), counters_(counters) {}

  bool is_withholding() const { return !admitted_.empty(); }
  // `now` is this machine's wall clock, here and below.
  size_t CountActive(Time now) const;
  bool HasRoom(Time now) const { return Room(now) > 0; }

  // Binds as many of the part's series as there is room for. `extent` is the part's.
  absl::StatusOr<Bound> Bind(PartId remote_id, const v1::Definition& definition, TimeRange extent,
                             Time now);

  // Whether some of the part's series are held back, and whether this one is.
  bool Withholds(PartId remote_id) const { return admitted_.contains(remote_id); }
  bool Withholds(SeriesRef remote) const;

  // Records that samples in `range` were left out. `part` is null if it is held back whole.
  void NoteWithheld(store::Part* part, TimeRange range);
  // Takes the withheld series out of live rows, which carry the sender's ids.
  absl::Status Filter(std::vector<Sample>& rows);

 private:
  Time ChildTime(Time now) const;
  size_t Room(Time now) const;

  store::ChildStore& child_;
  const size_t limit_;
  ChannelCounters& counters_;
  // By the sender's id, the parts that are not admitted whole, and how many dimensions of each are.
  absl::flat_hash_map<PartId, uint32_t> admitted_;
};

}  // namespace gapless::replication
