#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/store/store.h"
#include "parent-svc/forward/receiver_ledger.h"
#include "parent-svc/forward/receiver_state.h"

namespace gapless::forward {

// Carries the parent's deletions over to one receiver's lanes and ledger. It looks at the parent's
// store itself, since the protocol's word waits behind the samples while the receiver is down.
class DeletionWatch {
 public:
  // The deletions as they were at one moment.
  class Known {
   public:
    // The ranges that are deleted of the series.
    std::vector<TimeRange> Of(const SeriesKey& series) const;
    void RemoveFrom(SeriesRun& run) const;

   private:
    friend class DeletionWatch;

    std::map<std::string, Decisions, std::less<>> by_child_;
  };

  // `refusals` is the file that ImportRefusals has read.
  DeletionWatch(store::Store& store, ReceiverLedger& ledger, ReceiverState& state,
                std::filesystem::path refusals);

  // These are safe from any thread. The first returns the same for as long as there is no news.
  std::shared_ptr<const Known> known() const;
  std::shared_ptr<const Known> Refresh();
  // The forwarder's files may still have deleted labels. Its store can erase those only while the
  // live lane does not wait for the receiver.
  bool is_erasing() const;

  // Call it about once a second. `own` is the forwarder's store.
  absl::Status Tick(store::Store& own);

 private:
  std::map<std::string, uint64_t> Unerased() const;
  absl::Status EraseFromLedger(const std::string& child, const Known& known);

  store::Store& store_;
  ReceiverLedger& ledger_;
  ReceiverState& state_;
  const std::filesystem::path refusals_;

  mutable Mutex mutex_;
  std::shared_ptr<const Known> known_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Known>();
  // By child, the hash of the deletions that have left the files.
  std::map<std::string, uint64_t> erased_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::forward
