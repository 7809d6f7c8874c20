#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/codec/frame.h"
#include "common/replication/environment.h"
#include "common/replication/peer.h"
#include "common/replication/receive/apply_result.h"
#include "common/replication/receive/planner.h"
#include "common/replication/receive/replica_sink.h"
#include "common/replication/receive/series_gate.h"
#include "common/replication/status.h"
#include "common/store/child_store.h"

namespace gapless::replication {

// How much of a child a replica wants. A limit of 0 is none.
struct ReplicaPolicy {
  bool backfill = true;
  bool keeps_samples = true;
  // Backfill reaches this far back from the peer's clock.
  Millis window{0};
  size_t max_series = 0;
  size_t chore_parts = kChorePartsPerTurn;
  // Whether a pass that breaks off may go on in the next subscription.
  bool marks_passes = true;
  // The batches are those of a bundle, so a stream may have told of later things.
  bool may_be_outdated = false;
};

// What a batch brought.
struct BatchTotals {
  size_t live_samples = 0;
  size_t answered_samples = 0;
  size_t answered_weight = 0;
  double fetched_millis = 0;  // The pending time that its answers settled, summed over the parts.
};

// Turns the batches of one subscription into edits of this store's copy of a child. A replica sends
// nothing and reads no clock, so the batches need not come from a live peer.
//
// After every edit, each sample that upstream had at Progress::complete_revision is held here or
// lies in a ledger. So the good half of a bad batch may still be committed.
class Replica {
 public:
  using Reporter = std::function<void(const Notice&)>;

  // All that is passed by reference must outlive the replica.
  Replica(store::ChildStore& child, ReplicaSink& sink, ReplicaPolicy policy, const Peer& peer,
          ChannelCounters& counters, Reporter report);

  store::ChildStore& child() const { return child_; }
  const SeriesGate& gate() const { return gate_; }

  // Call it once, before the first batch. It starts a rewind if upstream has lost changes that this
  // store has seen. `now` is this machine's wall clock.
  void Resume(const v1::Resume& resume, Time now);

  // Stages `batch`, moving its blocks out, and tells `planner` what is wanted now.
  ApplyResult Apply(v1::Batch& batch, Time now, Instant arrived, Planner& planner,
                    BatchTotals& totals);

  // Some batches call for an edit of every part of some kind, and there may be millions. Apply does
  // only a share of such a chore. While any is left, call Work between the batches.
  bool has_chores() const { return !chores_.empty(); }
  absl::Status Work(Time now, Planner& planner);
  // A pass of announcements has ended, and all that follows from it is done.
  bool has_completed() const { return has_completed_; }
  // A parent in between may have samples after `time`, and yet not know of all. The saved progress
  // then claims no more than that, since it outlasts the stream that says so.
  void SetUpstreamKnownUntil(Time time);
  // Nothing that upstream has is pending up to here.
  Time FetchedUntil() const;
  bool has_completed_priority() const { return has_completed_priority_; }
  // That pass began in an earlier subscription, so much may have changed since.
  bool is_behind() const { return is_behind_; }
  // Why upstream serves only the priority parts at present.
  std::optional<GapReason> deferral() const { return deferral_; }

 private:
  Time ToldUntil() const;
  struct Chore {
    store::PartSet parts;
    std::function<void(store::Part&)> edit;
  };
  // The end of a pass of announcements, which counts once the chores are done.
  struct Completion {
    Revision revision{};
    Time newest;
  };

  void AddChore(store::SummaryFilter filter, std::function<void(store::Part&)> edit);
  ApplyResult ApplyAnnouncement(const v1::Announcement& announcement, Revision revision,
                                Planner& planner);
  ApplyResult ApplyFrame(const std::string& frame, Instant arrived, BatchTotals& totals);
  ApplyResult ApplyAnswer(v1::Answer& answer, Revision revision, Planner& planner,
                          BatchTotals& totals);
  ApplyResult ApplyBlock(store::Part& part, codec::Block block);
  ApplyResult NoteStored(const absl::StatusOr<store::AppendResult>& result);
  ApplyResult Define(const v1::Announcement& announcement, TimeRange extent,
                     const IntervalMap<Revision>& changes, Revision revision);
  absl::StatusOr<IntervalMap<GapReason>> TakeAbsences(const v1::Answer& answer, store::Part& part);
  void NoteProgress(const v1::Batch& batch);
  bool IsOutdated(const store::Part& part, Revision revision) const;
  // `present` is the revision of the batch that says so.
  void BeginCompletion(Revision revision, Revision present);
  void Complete(const Completion& completion);

  void BeginRewind(const v1::Resume& resume);
  void Rewind(store::Part& part, Time intact_until, store::RewindPoint rewind);
  bool is_rerouting() const;
  void Reroute(store::Part& part, TimeRange extent, const v1::Announcement& announcement,
               Revision revision);
  void DoubtGaps(TimeRange range);
  void WantWhatCameBack(store::Part& part, TimeRange extent);
  void RecordUnheard(const v1::Resume& resume, GapReason reason);
  void RecordNameless(TimeRange range, GapReason reason);

  Millis LostLength(const Ledger& ledger) const;
  void EditLedger(store::Part& part, TimeRange range, absl::FunctionRef<void(Ledger&)> edit);
  void AddWant(store::Part& part, TimeRange range, Want want);
  // Gives up in `range` of the part what is too old, or not to be fetched at all.
  void SkipUnwanted(const store::Part& part, Ledger& ledger, TimeRange range) const;
  Time SkippedByPolicy() const;
  void WantForRetained(store::Part& part, DimensionMask old_series);
  void ShowExpiredAboveFloor();
  void RecheckPending();
  void GiveUpIfUnbound(store::Part& part);

  store::ChildStore& child_;
  ReplicaSink& sink_;
  const ReplicaPolicy policy_;
  const Peer& peer_;
  ChannelCounters& counters_;
  const Reporter report_;
  SeriesGate gate_;
  codec::FrameDecoder decoder_;
  Time now_;     // As given to the call under way.
  Time newest_;  // Of upstream's samples, as far as this subscription has heard.
  Time upstream_known_until_ = kAllTime.before;
  Time completed_newest_;  // Progress::announced_until, without that bound.
  std::deque<Chore> chores_;
  std::optional<Completion> completion_;
  bool must_replan_ = false;  // When the chores are done.
  bool has_completed_ = false;
  bool has_completed_priority_ = false;
  std::optional<store::PassMark> resumed_pass_;
  bool is_behind_ = false;
  std::optional<GapReason> deferral_;
};

}  // namespace gapless::replication
