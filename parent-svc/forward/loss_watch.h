#pragma once

#include <string>

#include "common/store/store.h"
#include "parent-svc/forward/receiver_ledger.h"

namespace gapless::forward {

class Share;

// Records in a receiver's ledger what the parent's --max-disk removes before the receiver has it.
// It looks at the parent's store itself, since the lanes stand still while the receiver is down.
class LossWatch {
 public:
  // `subscriber` is the forwarder's name among the store's subscribers.
  LossWatch(store::Store& store, ReceiverLedger& ledger, std::string subscriber)
      : store_(store), ledger_(ledger), subscriber_(std::move(subscriber)) {}

  // What was removed before a receiver was added is no loss of that receiver's.
  absl::Status IgnoreThePast();

  // Call it about once a second. It also drops from the ledger the children that are gone, and
  // what was closed long ago. `share` may be null.
  absl::Status Tick(const Share* share);

 private:
  void NoteEviction(const store::ChildStore& child, Time seen, bool stands_by);

  store::Store& store_;
  ReceiverLedger& ledger_;
  const std::string subscriber_;
  Instant next_prune_;
};

}  // namespace gapless::forward
