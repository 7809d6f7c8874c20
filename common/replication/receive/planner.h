#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "common/replication/range_request.h"
#include "common/replication/referrals.h"
#include "common/store/child_store.h"

namespace gapless::replication {

// The values are those of gapless.v1.ChartState.
enum class SyncPhase : uint8_t { kAnnounced = 1, kReplicating = 2, kStreaming = 3 };

// The earliest piece of `wanted` that is not in `asked`, which is sorted, and at most one `step`
// long. Its limit is where that stretch ends. The part is left for the caller to fill in.
std::optional<Request> NextRange(const IntervalMap<Want>& wanted, std::span<const TimeRange> asked,
                                 Millis step);

// Decides what a receiver asks for, of one child: always the earliest range of any part, or else
// the latest. The priority parts come before all others.
class Planner {
 public:
  // With `streams_all`, live rows are on from the start. Otherwise each part's last request turns
  // them on. `referrals` is null without siblings.
  Planner(const store::ChildStore& child, Millis step, bool streams_all, bool newest_first = false,
          Referrals* referrals = nullptr)
      : child_(child),
        step_(step),
        streams_all_(streams_all),
        newest_first_(newest_first),
        referrals_(referrals) {}

  bool streams_all() const { return streams_all_; }
  size_t in_flight() const { return in_flight_; }
  bool HasMoreToAsk(bool only_priority) const {
    return !priority_turns_.empty() || !unloaded_priority_.empty() ||
           (referrals_ != nullptr && referrals_->has_released()) ||
           (!only_priority && (!turns_.empty() || !page_turns_.empty()));
  }
  // The last call of Next gave nothing only because it had read enough for one turn at the lock.
  bool was_cut_short() const { return was_cut_short_; }
  SyncPhase PhaseOf(PartId part) const;

  // Looks at every part that is loaded, and notes the pages of the pending others.
  void Start();
  void NoteAnnounced(const store::Part& part, bool streaming);
  // `is_exhausted` says that the sender has nothing after `covered`.
  void NoteAnswered(const store::Part& part, TimeRange covered, bool is_exhausted);

  // Takes the next request as made. Its part is the sender's id.
  absl::StatusOr<std::optional<Request>> Next(bool only_priority = false);

 private:
  enum class Live : uint8_t { kOff, kRequested, kOn, kImpossible };

  struct Plan {
    Live live{};
    // In order. A request to start streaming stands here as a range without an end.
    std::vector<TimeRange> asked;
    Time seam;                 // Where the request to start streaming ended.
    std::optional<Time> turn;  // That of the next request, as in `turns_`.
  };

  Plan& PlanOf(PartId part);
  std::optional<Request> NextOf(const store::Part& part, const Plan& plan) const;
  absl::Status MakeCheckIfHeld(const store::Part& part, Request& request) const;
  // Lower turns go first.
  Time TurnOf(const Request& request) const;
  // `part` is null if the store no longer has it.
  void Schedule(PartId id, const store::Part* part, bool may_defer = true);
  void Defer(uint32_t page, Time turn);
  bool IsPageDue() const;
  absl::Status SchedulePage();
  void DropAnswered(Plan& plan);
  void EndStreamingRequest(Plan& plan, Time end);

  const store::ChildStore& child_;
  Millis step_;
  bool streams_all_;
  bool newest_first_;
  Referrals* referrals_;
  absl::flat_hash_map<PartId, Plan> plans_;
  absl::btree_set<std::pair<Time, PartId>> turns_;
  absl::btree_set<std::pair<Time, PartId>> priority_turns_;
  store::PartSet unloaded_priority_;  // They may be pending, and have no turn yet.
  // A backlog may have millions of parts. Those whose turn is far off have no plan, and wait with
  // their page, for the earliest turn of any of them.
  absl::flat_hash_map<uint32_t, Time> deferred_pages_;
  absl::btree_set<std::pair<Time, uint32_t>> page_turns_;
  store::PartSet streaming_;  // Unless all are: those that have no plan, since they need nothing.
  size_t in_flight_ = 0;
  bool was_cut_short_ = false;
};

}  // namespace gapless::replication
