#pragma once

#include <functional>
#include <memory>

#include "common/store/store.h"
#include "parent-svc/forward/deletion_watch.h"
#include "parent-svc/forward/delivery.h"
#include "parent-svc/forward/receiver_ledger.h"
#include "parent-svc/forward/receiver_metadata.h"

namespace gapless::forward {

class Share;

// What the lanes of one receiver share. Each has a thread and a connection of its own.
struct LaneContext {
  // For Delivery::Deliver, of samples that are chosen after this call. They are outdated by a
  // deletion, and when a sibling takes a child over.
  std::function<bool()> WatchForNews() const;

  const ReceiverOptions& options;
  store::Store& store;  // The parent's.
  ReceiverLedger& ledger;
  ReceiverState& state;
  ReceiverMetadata& metadata;
  DeletionWatch& deletions;
  // Null unless siblings may have the same receiver. It is set before any lane has work.
  const std::unique_ptr<Share>& share;
};

}  // namespace gapless::forward
