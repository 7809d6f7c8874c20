#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/coverage/cadence.h"
#include "common/coverage/runs.h"
#include "common/store/snapshot.h"

namespace gapless::coverage {

// What the parts of one chart add up to.
struct Tally {
  explicit Tally(TimeRange within) : range(within), runs(within) {}

  TimeRange range;
  uint64_t samples = 0;  // In the range.
  Runs runs;
  uint64_t decoded_blocks = 0;
};

// Adds the chosen series of one part to a tally. It goes by the block index, and decodes a block
// only if its entry leaves the count or a silence open. It reads a little beyond each end of the
// range, since a silence is judged by its whole length.
class PartTally {
 public:
  // `tally` must outlive it.
  PartTally(DimensionMask chosen, std::optional<Millis> max_interval, Tally& tally)
      : chosen_(chosen), max_interval_(max_interval), tally_(tally) {}

  // Goes on until it has used up `budget`, which counts decoded samples, and returns whether the
  // part is done. The next call may have another snapshot. `part` has all of the head.
  absl::StatusOr<bool> Read(store::Snapshot& snapshot, const store::PartImage& part,
                            int64_t& budget);

 private:
  // A series' run that may go on.
  struct OpenRun {
    Cadence cadence;
    Run run;
  };

  absl::StatusOr<Time> FindStart(store::Snapshot& snapshot, const store::PartImage& part) const;
  // If the entry shows that the block has no silence: the tolerance at its ends.
  std::optional<Millis> SteadyTolerance(const store::BlockEntry& block) const;
  absl::Status AddBlock(store::Snapshot& snapshot, const store::PartImage& part,
                        const store::BlockEntry& block, const Columns& head, int64_t& budget);
  void Count(const Columns& columns, size_t copies = 1);
  void Follow(const Columns& columns);
  void EndRuns(DimensionMask dimensions);

  const DimensionMask chosen_;
  const std::optional<Millis> max_interval_;
  Tally& tally_;
  std::optional<Time> done_until_;
  size_t rows_past_end_ = 0;
  std::map<DimensionId, OpenRun> open_;
};

}  // namespace gapless::coverage
