#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/base/mutex.h"

namespace gapless::query_api {

// Lets a few queries run at once. The callers of those that wait take turns, so that one who has
// sent many does not hold up the others. Safe from any thread.
class QueryQueue {
 public:
  struct Limits {
    size_t running = 0;
    size_t waiting = 128;
    size_t waiting_of_one_caller = 96;
  };

  struct Usage {
    size_t running = 0;
    size_t waiting = 0;
  };

  explicit QueryQueue(Limits limits) : limits_(limits) {}

  // Calls `work` in its turn, or fails with Unavailable if the queue is full. Meanwhile it asks
  // `check` many times a second, and an error ends the wait.
  absl::Status Run(const std::string& caller, absl::FunctionRef<absl::Status()> check,
                   absl::FunctionRef<absl::Status()> work);

  Usage usage() const;

 private:
  struct Share {
    size_t running = 0;
    size_t waiting = 0;
    uint64_t last_turn = 0;
  };
  using Shares = std::map<std::string, Share>;

  struct Waiter {
    Shares::iterator share;
    CondVar woken;
    bool has_turn = false;
  };

  absl::Status Enter(const std::string& caller, absl::FunctionRef<absl::Status()> check);
  void Leave(const std::string& caller);
  void GiveTurns() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetIfIdle(Shares::iterator share) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Limits limits_;
  mutable Mutex mutex_;
  Shares shares_ ABSL_GUARDED_BY(mutex_);               // By caller.
  std::list<Waiter*> waiters_ ABSL_GUARDED_BY(mutex_);  // In order of arrival.
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t turns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gapless::query_api
