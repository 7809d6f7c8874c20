#include "common/query_api/query_queue.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::query_api {

absl::Status QueryQueue::Run(const std::string& caller, absl::FunctionRef<absl::Status()> check,
                             absl::FunctionRef<absl::Status()> work) {
  GAPLESS_RETURN_IF_ERROR(Enter(caller, check));
  const absl::Cleanup leave = [&] { Leave(caller); };
  return work();
}

QueryQueue::Usage QueryQueue::usage() const {
  const MutexLock lock(mutex_);
  return {running_, waiters_.size()};
}

absl::Status QueryQueue::Enter(const std::string& caller, absl::FunctionRef<absl::Status()> check) {
  constexpr Millis kCheckInterval{50};
  const MutexLock lock(mutex_);
  Waiter waiter{shares_.try_emplace(caller).first};
  Share& share = waiter.share->second;
  ++share.waiting;
  waiters_.push_back(&waiter);
  GiveTurns();
  absl::Status status;
  if (waiters_.size() > limits_.waiting || share.waiting > limits_.waiting_of_one_caller) {
    status = absl::UnavailableError(
        absl::StrCat(waiters_.size() - 1,
                     " queries already wait for their turn; try again, or raise --max-queries"));
  }
  while (status.ok() && !waiter.has_turn) {
    if (!waiter.woken.WaitUntil(mutex_, MonotonicNow() + kCheckInterval)) status = check();
  }
  if (waiter.has_turn) return absl::OkStatus();
  waiters_.remove(&waiter);
  --share.waiting;
  ForgetIfIdle(waiter.share);
  return status;
}

void QueryQueue::Leave(const std::string& caller) {
  const MutexLock lock(mutex_);
  const auto share = shares_.find(caller);
  --share->second.running;
  --running_;
  ForgetIfIdle(share);
  GiveTurns();
}

void QueryQueue::GiveTurns() {
  while (running_ < limits_.running && !waiters_.empty()) {
    const auto next = std::ranges::min_element(waiters_, {}, [](const Waiter* waiter) {
      return std::pair(waiter->share->second.running, waiter->share->second.last_turn);
    });
    Waiter& waiter = **next;
    waiters_.erase(next);
    Share& share = waiter.share->second;
    --share.waiting;
    ++share.running;
    share.last_turn = ++turns_;
    ++running_;
    waiter.has_turn = true;
    waiter.woken.NotifyOne();
  }
}

void QueryQueue::ForgetIfIdle(Shares::iterator share) {
  if (share->second.running == 0 && share->second.waiting == 0) shares_.erase(share);
}

}  // namespace gapless::query_api
