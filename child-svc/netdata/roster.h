#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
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
  // A holder leaves if its agent has not spoken so long after a prod.
  static constexpr Millis kAnswerTime = std::chrono::seconds(3);
  // An answer may be the last bytes of a closed connection, so it counts only after this time.
  static constexpr Millis kChallengeTime = std::chrono::seconds(5);
  // A holder that waits for the disk cannot tell whether its agent speaks.
  static constexpr Millis kLongestChallenge = std::chrono::seconds(30);

  struct Seat {
    Agent agent;
    std::string address;
    Session::Figures figures;  // The roster's lock guards it.
    // The holder prods its agent when `challenges` rises, and copies the count to `answered` once
    // it has heard from the agent after that.
    std::atomic<uint64_t> challenges = 0;
    std::atomic<uint64_t> answered = 0;
  };

  // Fails with AlreadyExists if another agent has the GUID or the name, and with ResourceExhausted
  // if a later try may succeed. `seat` must last until Leave.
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
