#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <set>

#include "common/replication/environment.h"

namespace gapless::replication {

// Which sessions a step visits, so that its work follows its events and not the size of the fleet.
//
// An ordinary step visits those that have events or unfinished work. A sweep visits every channel
// of every session, and only a sweep admits anyone. It follows whatever may concern a session that
// has no event of its own: a peer or an offer that comes or goes, another thread's commit, or time.
class Agenda {
 public:
  const std::set<StreamId>& due() const { return due_; }
  void Add(StreamId stream) { due_.insert(stream); }
  void Remove(StreamId stream) { due_.erase(stream); }

  // Safe from any thread.
  void RequestSweep() { must_sweep_ = true; }
  // Call the first when a step begins, and the second when it ends, with the store's count.
  void NoteCommits(uint64_t commits) {
    if (commits != seen_commits_) RequestSweep();
  }
  void NoteOwnCommits(uint64_t commits) { seen_commits_ = commits; }

  // Returns whether this step is a sweep.
  bool BeginSweepIfDue(Instant now) {
    const bool is_time = now >= swept_ + kSweepInterval || (review_at_ && now >= *review_at_);
    if (!must_sweep_.exchange(false) && !is_time) return false;
    swept_ = now;
    review_at_.reset();
    return true;
  }

  // When admission wants the next sweep.
  std::optional<Instant> review_at() const { return review_at_; }
  void ReviewBy(std::optional<Instant> time) { review_at_ = Earlier(review_at_, time); }

 private:
  static constexpr Millis kSweepInterval = std::chrono::seconds(1);

  std::set<StreamId> due_;
  std::atomic<bool> must_sweep_ = true;
  uint64_t seen_commits_ = 0;
  Instant swept_;
  std::optional<Instant> review_at_;
};

}  // namespace gapless::replication
