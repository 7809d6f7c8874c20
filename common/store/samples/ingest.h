#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "common/model/write_batch.h"
#include "common/store/child_store.h"

namespace gapless {

struct IngestPolicy {
  TimeRange accepted = kAllTime;
  // Older samples are history, which readers fetch by range so that it never delays live rows.
  Time live_after;
  size_t max_active_series = 0;  // 0 is no limit.
  Instant now;
};

// Stages the samples of `batch`, creating series as needed. After an error the transaction must be
// abandoned.
absl::StatusOr<WriteResult> Ingest(ChildStore& child, const WriteBatch& batch,
                                   const IngestPolicy& policy);

}  // namespace gapless
