#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/replication/binder.h"
#include "common/replication/link.h"
#include "common/replication/status.h"

namespace gapless {

// Keeps one child's active series under --max-series, for one subscription.
//
// Series that the parent has go on flowing. Samples of those that find no room are left out, and
// Progress::withheld records their span. The parent then reports no further complete revision, so
// the sender keeps those samples, and defines their series again to a later subscription.
class SeriesGate {
 public:
  SeriesGate(const Link& link, Source& source, Tally& tally)
      : link_(link), source_(source), tally_(tally) {}

  bool is_withholding() const { return !admitted_.empty(); }
  size_t active() const;
  bool has_room() const { return Room() > 0; }

  // Bind, as far as there is room. `extent` is the chart's.
  absl::StatusOr<Bound> Bind(ChartId remote_id, const v1::Definition& definition, TimeRange extent);

  // Whether some of the chart's series are held back, and whether this one is.
  bool Withholds(ChartId remote_id) const { return admitted_.contains(remote_id); }
  bool Withholds(SeriesRef remote) const;

  // Records that samples in `range` were left out. `chart` is null if it is held back whole.
  void NoteWithheld(Chart* chart, TimeRange range);
  // Takes the withheld series out of live rows, which carry the sender's ids.
  void Filter(std::vector<Sample>& rows);

  // The subscription has taken every series, so all that was left out before is fetched.
  void WantAllWithheld();

 private:
  Time Now() const;
  size_t Room() const;

  const Link& link_;
  Source& source_;
  Tally& tally_;
  // By the sender's id, the charts that are not taken whole, and how many dimensions of each are.
  absl::flat_hash_map<ChartId, uint32_t> admitted_;
};

}  // namespace gapless
