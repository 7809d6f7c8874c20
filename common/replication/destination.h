#pragma once

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/time.h"
#include "common/model/sample.h"
#include "common/replication/protocol.h"

namespace gapless::store {
class ChildStore;
}

namespace gapless::replication {

// Where a forwarding receiver hands its samples. Such a receiver stores only its progress. After an
// error, no progress since the last Flush is committed, so the sender sends those samples again.
class Destination {
 public:
  // The spans of one child that the destination has accepted and not yet delivered. It reads their
  // samples from the sender's store again when their turn comes.
  struct Queue {
    bool has_room = true;                // If not, the receiver makes no new requests.
    Time needs_after = kAllTime.before;  // The sender must keep what is newer.
  };

  virtual ~Destination() = default;

  // The samples' series are those of `child`. The call may block.
  virtual absl::Status Accept(const store::ChildStore& child, Lane lane,
                              std::span<const Sample> samples, const Payloads& payloads) = 0;
  // Returns once every accepted sample is delivered or durably queued.
  virtual absl::Status Flush() = 0;
  virtual Queue QueueOf(std::string_view /*child*/) const { return {}; }
};

}  // namespace gapless::replication
