#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/netdata/session.h"
#include "common/base/mutex.h"

namespace gapless::child::netdata {

// The agents that are connected. No two have the same machine GUID, and none the same host name,
// since their values would go to the same series. Safe from any thread.
//
// A second connection may be a clone's, or the same agent's after its first has died unnoticed. So
// the first is challenged, and keeps its seat only if its agent speaks.
class Roster {
 public:
  static constexpr size_t kMaxAgents = 1000;
  static constexpr Millis kChallengeTime = std::chrono::seconds(5);

  struct Seat {
    Agent agent;
    std::string address;
    std::function<void()> evict;  // Has the holder Leave soon.
    Session::Figures figures;     // The roster's lock guards it.
    // The holder prods its agent when `challenges` rises, and copies the count to `answered` once
    // it has heard from the agent after that.
    std::atomic<uint64_t> challenges = 0;
    std::atomic<uint64_t> answered = 0;
  };

  // May take kChallengeTime, and then as long as an evicted holder needs to leave. Fails with
  // AlreadyExists if another agent has the GUID or the name. `seat` must last until Leave.
  absl::Status Join(Seat& seat);
  void Leave(Seat& seat);
  void Report(Seat& seat, Session::Figures figures);

  // Each with its host name.
  std::vector<std::pair<std::string, Session::Figures>> List() const;

 private:
  mutable Mutex mutex_;
  CondVar left_;
  uint64_t joined_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, Seat*> seats_ ABSL_GUARDED_BY(mutex_);  // By a number that is never reused.
};

}  // namespace gapless::child::netdata
