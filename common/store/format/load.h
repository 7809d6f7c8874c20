#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/contents.h"
#include "common/tables/damage.h"

namespace gapless::store {

// Reads the state table into empty `contents`, and replays the log. It reads no blocks.
absl::Status LoadContents(Contents& contents);

// What a damaged state table lacks of one child.
struct LoadLosses {
  // Contains the samples that were found without a part or a series.
  TimeRange nameless;
  bool lacks_log = false;
  // Then, each part that may have had rows in the missing records is whole up to this time.
  std::map<PartId, Time> whole_until;
};

// LoadContents for a repair. It stages the deletion of each record that makes no sense, and adds it
// to the holes. The contents then break invariants, and the log no longer fits them. `own_child` is
// the child that the store collects, if any.
absl::StatusOr<std::map<ChildId, LoadLosses>> LoadPartially(Contents& contents,
                                                            tables::Damage& damage,
                                                            const std::string& own_child);

}  // namespace gapless::store
