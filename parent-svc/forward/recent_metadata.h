#pragma once

#include <array>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/base/mutex.h"
#include "common/store/catalog/part.h"

namespace gapless::forward {

// The type and help of the metrics that were forwarded in the last hour. Safe from any thread.
class RecentMetadata {
 public:
  void Note(const store::Chart& chart);
  Metadata Find(const std::string& metric) const;

 private:
  mutable Mutex mutex_;
  // By metric, of this hour and of the one before.
  std::array<absl::flat_hash_map<std::string, Metadata>, 2> recent_ ABSL_GUARDED_BY(mutex_);
  Instant hour_end_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::forward
