#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "common/base/backoff.h"
#include "common/base/mutex.h"
#include "common/store/catalog/part.h"
#include "parent-svc/forward/receiver_client.h"

namespace gapless::forward {

// Sends the type and help of the metrics that are being forwarded, about once a minute, since
// receivers soon forget them. They go in requests of their own, so a refusal costs no sample.
class MetadataQueue {
 public:
  // Safe from any thread.
  void Note(const store::Chart& chart);

  // Sends one request if one is due, and returns whether it was taken. From one thread.
  absl::StatusOr<bool> SendSome(ReceiverClient& client);

 private:
  static constexpr size_t kMaxPerRequest = 500;

  Mutex mutex_;
  std::map<std::string, Metadata> unsent_ ABSL_GUARDED_BY(mutex_);  // By metric family.
  absl::flat_hash_set<size_t> noted_ ABSL_GUARDED_BY(mutex_);       // Hashes, of this minute.
  Instant minute_end_ ABSL_GUARDED_BY(mutex_);

  std::string last_tried_;  // Each request goes on from here, so that a bad entry blocks no other.
  size_t per_request_ = kMaxPerRequest;
  Backoff backoff_{std::chrono::seconds(1), std::chrono::minutes(1)};
  Instant next_try_;
};

}  // namespace gapless::forward
