#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/replication/status.h"
#include "common/store/store.h"
#include "gapless/page/v1/page.pb.h"

namespace gapless::status_page {

// What each child's ledger adds up to. The ledger is stored, so unlike a counter it shows a loss
// after a restart too. It is read only while someone asks, and on a thread of its own, so that
// neither a large fleet nor a stalled disk holds up the answer. Safe from any thread.
class LedgerSurvey {
 public:
  // What makes a finding worth renewing at once.
  struct Signs {
    uint64_t lost_ranges = 0;
    bool has_pending = false;

    friend bool operator==(const Signs&, const Signs&) = default;
  };

  struct Finding {
    Labels labels;
    page::v1::GapTotals gaps;
    Signs signs;
    Instant taken;
  };

  explicit LedgerSurvey(store::Store& store) : store_(store) {}
  ~LedgerSurvey() { is_stopping_ = true; }

  // One for each of `status.children`. It is null until the child's ledger has been read, and
  // whenever the last reading may lack a loss.
  std::vector<std::shared_ptr<const Finding>> Findings(const replication::NodeStatus& status);

 private:
  std::shared_ptr<const Finding> Last(const std::string& child) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartPass(const replication::NodeStatus& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Read(const std::map<std::string, Signs>& children);

  store::Store& store_;
  std::atomic<bool> is_stopping_ = false;
  Mutex mutex_;  // Taken after the store's lock.
  std::map<std::string, std::shared_ptr<const Finding>> findings_ ABSL_GUARDED_BY(mutex_);
  std::shared_future<void> pass_
      ABSL_GUARDED_BY(mutex_);  // Last, since its end waits for the thread.
};

}  // namespace gapless::status_page
