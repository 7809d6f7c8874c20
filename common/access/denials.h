#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/base/time.h"

namespace gapless::access {

struct Denial {
  std::string host;   // Without the port, which differs from one try to the next.
  std::string child;  // What the caller calls itself, if it has said.
  std::string call;
  std::string reason;
  uint64_t count = 0;
  Time last_time;
};

// The calls that were turned away, for the log, the status and the metrics. Safe from any thread.
class Denials {
 public:
  static constexpr size_t kMaxListed = 100;

  struct Summary {
    std::vector<Denial> latest;  // Newest first.
    uint64_t unauthenticated = 0;
    uint64_t forbidden = 0;
  };

  // Records that this service refused the caller at `address`. Returns `why`.
  absl::Status Note(std::string_view address, std::string_view call, absl::Status why,
                    std::string_view child = {});
  // Records that the peer at `address` dialled this service, and then refused its credentials.
  // `words` is the reason that the peer gave.
  void NoteRefusalByCaller(std::string_view address, std::string_view call, std::string_view words,
                           std::string_view child);

  Summary summary() const;

 private:
  void List(std::string_view address, std::string_view call, std::string reason,
            std::string_view child);

  mutable Mutex mutex_;
  std::list<Denial> latest_ ABSL_GUARDED_BY(mutex_);
  uint64_t unauthenticated_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t forbidden_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gapless::access
