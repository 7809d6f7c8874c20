#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"

namespace gapless::replication {

// Compares the history that a subscription refers to with the sender's: its store, its runs and the
// revision that it has reached.
absl::StatusOr<v1::Resume> ResumeFor(const v1::Subscribe& subscribe, StoreId store_id,
                                     const History& runs, Revision revision);

}  // namespace gapless::replication
