#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/mutex.h"
#include "common/replication/environment.h"

namespace gapless::transport {

// Carries the events of every stream to the one thread that runs the protocol. It is the receive
// buffer. Safe from any thread.
class Inbox {
 public:
  // Returns the bytes that now wait for the event's stream.
  size_t Push(replication::StreamEvent event);
  // Ends the wait in Drain, or the next one.
  void Wake();

  // Waits for an event, for Wake, or until `deadline`. Before `gather_until`, small messages do not
  // end the wait.
  std::vector<replication::StreamEvent> Drain(std::optional<Instant> deadline,
                                              Instant gather_until);
  // Returns events that were taken and cannot be handled yet. They come first again.
  void PutBack(std::vector<replication::StreamEvent> events);

  size_t Waiting(replication::StreamId stream) const;

 private:
  mutable Mutex mutex_;
  CondVar woken_;
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_gathering_ ABSL_GUARDED_BY(mutex_) = false;
  size_t all_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<replication::StreamEvent> events_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<replication::StreamId, size_t> bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::transport
