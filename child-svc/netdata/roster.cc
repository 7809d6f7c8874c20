#include "child-svc/netdata/roster.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child::netdata {
namespace {

absl::Status TakenBy(const Roster::Seat& rival, const Agent& agent) {
  const bool is_clone = rival.agent.machine_guid == agent.machine_guid;
  return absl::AlreadyExistsError(absl::StrCat(
      Quoted(rival.agent.hostname), " at ", rival.address, " is streaming with the same ",
      is_clone ? "machine GUID: on the clone, remove registry/netdata.public.unique.id from "
                 "Netdata's lib directory"
               : "host name: give one of them another `hostname` in netdata.conf"));
}

}  // namespace

absl::Status Roster::Join(Seat& seat) {
  const MutexLock lock(mutex_);
  while (true) {
    const auto found = std::ranges::find_if(seats_, [&seat](const auto& other) {
      return other.second->agent.machine_guid == seat.agent.machine_guid ||
             other.second->agent.hostname == seat.agent.hostname;
    });
    if (found == seats_.end()) break;
    const auto [number, rival] = *found;
    const uint64_t challenge = ++rival->challenges;
    const Instant start = MonotonicNow();
    for (Instant end = start + kChallengeTime; seats_.contains(number);) {
      if (left_.WaitUntil(mutex_, end) || !seats_.contains(number)) continue;
      if (rival->answered >= challenge) return TakenBy(*rival, seat.agent);
      if (end - start >= kLongestChallenge) {
        return absl::ResourceExhaustedError("an earlier connection is still waiting for the disk");
      }
      end += kChallengeTime;
    }
  }
  if (seats_.size() == kMaxAgents) {
    return absl::ResourceExhaustedError(absl::StrCat(kMaxAgents, " agents are connected already"));
  }
  seats_[++joined_] = &seat;
  return absl::OkStatus();
}

void Roster::Leave(Seat& seat) {
  const MutexLock lock(mutex_);
  std::erase_if(seats_, [&seat](const auto& other) { return other.second == &seat; });
  left_.NotifyAll();
}

void Roster::Report(Seat& seat, Session::Figures figures) {
  const MutexLock lock(mutex_);
  seat.figures = figures;
}

std::vector<std::pair<std::string, Session::Figures>> Roster::List() const {
  const MutexLock lock(mutex_);
  std::vector<std::pair<std::string, Session::Figures>> list;
  list.reserve(seats_.size());
  for (const auto& [number, seat] : seats_) list.emplace_back(seat->agent.hostname, seat->figures);
  return list;
}

}  // namespace gapless::child::netdata
