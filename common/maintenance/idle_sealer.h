#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// Writes seal as they go. This seals for the children whose writes have stopped.
class IdleSealer {
 public:
  explicit IdleSealer(store::Store& store) : store_(store) {}

  absl::Status Tick(Instant now);

  // Empties every head and log, unless `is_late()` first.
  absl::Status SealAll(const std::function<bool()>& is_late);

 private:
  struct Activity {
    Revision last_change{};
    Instant since;
    // The head when the child last rested.
    size_t passes = 0;
    size_t samples = 0;
  };

  static bool IsDue(const store::ChildStore& child, Activity& activity, Instant now);

  store::Store& store_;
  std::map<std::string, Activity> activities_;
};

}  // namespace gapless::maintenance
