#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/contents.h"

// Damage is handled in two layers. The disk finds out which keys it can no longer read, and makes
// the rest readable again (Disk::Salvage, Tables::SkipBadBlocks). It knows nothing of samples. The
// functions here then work out which samples those keys held, and record them as lost, so that the
// store never passes for whole. A recorded span may be wider than the loss, and is never narrower.
//
// Repair is for tables that were salvaged. It takes four steps, in one commit:
//
//  1. Load every record that still makes sense (LoadPartially), and note where the log is broken.
//  2. Read every block (SurveyBlocks). Drop those that are unreadable or of no known series, and
//     merge the versions of a block that have both come back.
//  3. Mark as damaged what each part may lack. A part whose blocks hold as many samples as its
//     record says has lost none. What cannot be pinned on a part becomes a nameless loss of its
//     child. A copy also wants these spans again from upstream.
//  4. If the state table had a hole, take a new store id. Any record may then be older than the
//     others, so revisions that peers have seen can no longer be trusted.
//
// RepairHoles is for a few bad blocks. It takes steps 2 and 3 for the parts that may have had a
// block there, while the store goes on.
namespace gapless::store {

// Whether a salvage has left its findings in the tables.
absl::StatusOr<bool> AwaitsRepair(tables::Tables& tables);

// `cause` is for the report. `own_child` is the child that the store collects, if any. `begin_run`
// begins a run, and takes a new store id if there is no earlier run.
absl::Status Repair(tables::Tables& tables, const absl::Status& cause, const std::string& own_child,
                    const std::function<void(StoreState&)>& begin_run);

// Makes the tables skip their bad blocks, and stages what was lost there. In a store that cannot be
// written, the ledgers change in memory alone. Returns whether there was a hole. After an error,
// reload the contents.
absl::StatusOr<bool> RepairHoles(Contents& contents);

absl::StatusOr<Repairs> ReadRepairs(tables::WriteBuffer& buffer);

}  // namespace gapless::store
