#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/store/format/load.h"
#include "common/store/repair/block_survey.h"

namespace gapless::store {

// Records the losses of one child.
class Repairer {
 public:
  // In a store that cannot be written, the ledgers change in memory alone.
  Repairer(ChildStore& child, const tables::Damage& damage, bool may_write = true)
      : child_(child),
        damage_(damage),
        may_write_(may_write),
        is_replica_(child.state().upstream.has_value()),
        extent_(child.extent()) {}

  // Contains all that it has marked as damaged.
  TimeRange lost() const { return lost_; }

  // `whole_until` is as Loader gives it.
  void Repair(Part& part, const IntactBlocks& intact, std::optional<Time> whole_until);
  void RecordLostBlocks(Part& part, const IntactBlocks& intact);
  void RecordNameless(TimeRange range);
  // For a loss in a part that is not bound.
  void Recall();
  // Call it before each commit.
  absl::Status WantFromOtherParts();
  // Call it after each part's Repair.
  absl::Status Finish(const LogLosses& losses);

 private:
  void RecordLostRows(Part& part, TimeRange unsure, const IntervalMap<Revision>& late);
  void Lose(Part& part, TimeRange range);
  void LoseBlocks(Part& part, TimeRange range);
  bool MayHaveLostItsLedger(const Part& part) const;

  ChildStore& child_;
  const tables::Damage& damage_;
  const bool may_write_;
  const bool is_replica_;
  const TimeRange extent_;
  TimeRange lost_;
  // What a copy has lost of each chart of several parts, by the first of them.
  std::map<PartId, TimeRange> lost_of_charts_;
};

absl::StatusOr<Repairs> ReadRepairs(tables::WriteBuffer& buffer);
// Counts one more, and describes it. `cause` may be empty.
Repairs StageRepair(tables::WriteBuffer& buffer, std::string_view cause,
                    const tables::Damage& damage, TimeRange lost);

}  // namespace gapless::store
