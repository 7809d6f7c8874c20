#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// Removes from the store what has been deleted, here or at a peer, and then from the files that
// still have old versions of it. The store records how far it has come, so it goes on after a
// restart.
class Eraser {
 public:
  // Without `keeps_samples`, the store has only names, and those of all chosen series go.
  Eraser(store::Store& store, bool keeps_samples) : store_(store), keeps_samples_(keeps_samples) {}

  // Does a tick's worth of work, and returns whether no deleted sample is left. What has come in
  // again since a deletion was carried out waits a while, unless `at_once`.
  absl::StatusOr<bool> Tick(Instant now, bool at_once);
  // Slow. If labels have gone, it reopens the store, which ends every stream.
  absl::Status CleanFiles();

  uint64_t erased_samples() const { return erased_samples_; }

 private:
  struct Note {
    uint64_t deletions = 0;  // Their hash.
    Instant due;
    bool is_done = false;
  };

  // Returns whether the child is done.
  absl::StatusOr<bool> Step(const std::string& name);

  store::Store& store_;
  const bool keeps_samples_;
  std::map<std::string, Note, std::less<>> notes_;
  std::atomic<uint64_t> erased_samples_ = 0;
};

}  // namespace gapless::maintenance
