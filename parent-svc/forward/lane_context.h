#pragma once

#include "common/store/store.h"
#include "parent-svc/forward/delivery.h"
#include "parent-svc/forward/metadata_queue.h"
#include "parent-svc/forward/receiver_ledger.h"

namespace gapless::forward {

// What the lanes of one receiver share. Each has a thread and a connection of its own.
struct LaneContext {
  const ReceiverOptions& options;
  store::Store& store;  // The parent's.
  ReceiverLedger& ledger;
  ReceiverState& state;
  MetadataQueue& metadata;
};

}  // namespace gapless::forward
