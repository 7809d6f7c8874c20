#include "common/replication/receive/child_receiver.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// Only a new subscription can admit series that are held back, and it sends every definition again.
// So one is made soon if there is room. Without room one is made now and then, since a series that
// has ended meanwhile needs none.
constexpr Millis kRetryWithRoom = std::chrono::seconds(5);
constexpr Millis kRetryWithoutRoom = std::chrono::minutes(5);
// Between two such subscriptions lies at least this many times what the announcements took.
constexpr int kRestPerAnnouncing = 20;
// Thousands of requests at once would never cross a thin link that keeps breaking. So the number
// in flight starts here, and grows by one with each that is answered.
constexpr size_t kFirstRequests = 128;
// Each may read two blocks, with the store locked.
constexpr size_t kChecksPerTurn = 128;

// A pass that breaks off may go on, unless each new subscription has its own need of definitions.
bool MayResumePasses(const store::ChildStore& child, bool announce_all) {
  return !announce_all && !UpstreamOf(child).is_recalled &&
         child.replica().progress().withheld.empty();
}

ReplicaPolicy WithMarks(ReplicaPolicy policy, bool marks_passes) {
  policy.marks_passes = marks_passes;
  return policy;
}

}  // namespace

ReplicaPolicy PolicyOf(const ReplicationConfig& config) {
  return {.backfill = config.backfill,
          .keeps_samples = config.destination == nullptr,
          .window = config.window,
          .max_series = config.max_series_per_child,
          .chore_parts = config.chore_parts};
}

v1::Subscribe SubscriptionOf(const store::ChildStore& child, bool announce_all) {
  const store::Upstream& upstream = UpstreamOf(child);
  const store::Progress& progress = child.replica().progress();
  v1::Subscribe subscribe;
  if (upstream.store_id) subscribe.set_store_id(Raw(*upstream.store_id));
  PutRuns(upstream.runs, *subscribe.mutable_runs());
  subscribe.set_complete_revision(Raw(progress.complete_revision));
  subscribe.set_priority_revision(Raw(progress.priority_revision));
  subscribe.set_seen_revision(Raw(progress.seen_revision));
  const bool may_resume = MayResumePasses(child, announce_all);
  subscribe.set_announce_all(!may_resume || upstream.rewind);
  if (progress.pass && may_resume) {
    subscribe.mutable_pass()->set_revision(Raw(progress.pass->revision));
    subscribe.mutable_pass()->set_next_part(Raw(progress.pass->next_part));
  }
  return subscribe;
}

ChildReceiver::ChildReceiver(const Inlet& inlet, store::ChildStore& child,
                             ChannelCounters& counters, uint32_t channel, uint32_t attempt,
                             bool announce_all)
    : inlet_(inlet),
      counters_(counters),
      channel_(channel),
      attempt_(attempt),
      referrals_(inlet.referrals.Subscribe(child.name(), inlet.clocks.Now())),
      replica_(child, inlet.sink,
               WithMarks(PolicyOf(inlet.config), MayResumePasses(child, announce_all)),
               inlet.session.peer(), counters,
               [&session = inlet.session](const Notice& notice) { session.Report(notice); }),
      planner_(NewPlanner()),
      events_(child.Watch()),
      subscribed_(inlet.clocks.Now()) {
  Message message;
  v1::Subscribe& subscribe = *message.mutable_subscribe() = SubscriptionOf(child, announce_all);
  subscribe.set_channel(channel);
  subscribe.set_attempt(attempt);
  subscribe.set_step(inlet.config.step.count());
  subscribe.set_start_streaming(planner_->streams_all());
  subscribe.set_newest_first(inlet.config.catch_up == CatchUp::kNewestFirst);
  if (inlet.config.destination == nullptr)
    subscribe.set_seals_revision(Raw(child.replica().progress().seals_revision));
  subscribe.set_has_siblings(referrals_ != nullptr);
  inlet.session.Send(std::move(message));
}

std::unique_ptr<Planner> ChildReceiver::NewPlanner() const {
  const ReplicationConfig& config = inlet_.config;
  // Live rows never wait for a backfill that is not going to happen.
  const bool streams_all = config.catch_up != CatchUp::kInOrder || !config.backfill ||
                           !inlet_.session.peer().can_backfill || UpstreamOf(child()).paused;
  return std::make_unique<Planner>(child(), config.step, streams_all,
                                   config.catch_up == CatchUp::kNewestFirst, referrals_.get());
}

bool ChildReceiver::is_void() const {
  if (events_->Has(store::Event::kCleared) || events_->Has(store::Event::kRecall)) return true;
  if (phase_ != Phase::kReady || !replica_.gate().is_withholding()) return false;
  const Instant::duration waited = inlet_.clocks.Now() - subscribed_;
  return waited >=
             std::max<Instant::duration>(kRetryWithRoom, kRestPerAnnouncing * announcing_took_) &&
         (waited >= kRetryWithoutRoom || replica_.gate().HasRoom(inlet_.clocks.WallClock()));
}

bool ChildReceiver::has_heard_all() const {
  if (phase_ == Phase::kReady) return !replica_.is_behind() && !UpstreamOf(child()).rewind;
  return may_report() && replica_.has_completed_priority();
}

bool ChildReceiver::is_catching_up() const {
  // A span that the sender itself still waits for cannot be fetched yet. So a child with only such
  // spans needs no share of the budget.
  const bool may_ask =
      planner_->HasMoreToAsk(asks_only_priority()) || events_->Has(store::Event::kReplan);
  return (phase_ != Phase::kReady && !replica_.deferral()) || planner_->in_flight() > 0 ||
         (may_ask && !UpstreamOf(child()).paused);
}

ApplyResult ChildReceiver::Handle(v1::Batch& batch, size_t bytes, Instant arrived) {
  const Time now = inlet_.clocks.WallClock();
  if (phase_ == Phase::kSubscribing) {
    if (!batch.has_resume() || batch.resume().attempt() != attempt_) return {};
    replica_.Resume(batch.resume(), now);
    phase_ = Phase::kAnnouncing;
  }
  has_news_ = true;
  if (batch.has_clock()) {
    const auto waited = std::chrono::duration_cast<Millis>(inlet_.clocks.Now() - arrived);
    counters_.clock_skew = ClampedTime(batch.clock()) + waited - inlet_.clocks.WallClock();
  }
  child().SetClockSkew(counters_.clock_skew.value_or(Millis(0)));
  BatchTotals totals;
  // The sender would hold the requests that are out, and they would take the room of others.
  if (batch.has_deferral() && !replica_.deferral()) events_->Push(store::Event::kReplan);
  if (auto result = replica_.Apply(batch, now, arrived, *planner_, totals); !result.ok()) {
    return result;
  }
  EndAnnouncementsIfComplete();
  TellSiblings();
  if (totals.fetched_millis > 0) fetched_millis_.Add(totals.fetched_millis, inlet_.clocks.Now());
  counters_.Count(totals.live_samples > 0 ? Lane::kLive : Lane::kBackfill,
                  totals.live_samples + totals.answered_samples, bytes, arrived);
  return {};
}

absl::Status ChildReceiver::Work() {
  if (!replica_.has_chores() || is_void()) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(replica_.Work(inlet_.clocks.WallClock(), *planner_));
  TellSiblings();
  has_news_ = true;
  EndAnnouncementsIfComplete();
  return absl::OkStatus();
}

void ChildReceiver::EndAnnouncementsIfComplete() {
  if (phase_ == Phase::kReady || !replica_.has_completed()) return;
  phase_ = Phase::kReady;
  announcing_took_ = inlet_.clocks.Now() - subscribed_;
  // A recall that came since this subscription began is for the next one.
  if (UpstreamOf(child()).is_recalled && !events_->Has(store::Event::kRecall)) {
    EditUpstream(child()).is_recalled = false;
  }
}

// Before the announcements have ended, the completion is known only to be short of 1.
bool ChildReceiver::may_report() const {
  return phase_ == Phase::kReady || (replica_.deferral() && child().replica().progress().deferral);
}

double ChildReceiver::completion() const {
  return std::min(CompletionOf(child()), replica_.is_behind() ? kAlmostComplete : 1);
}

absl::StatusOr<std::optional<v1::ChannelFeedback>> ChildReceiver::Feedback(bool may_ask) {
  was_cut_short_ = false;
  if (!may_report() && !replica_.has_completed_priority()) return std::nullopt;
  v1::ChannelFeedback feedback;
  if (events_->Take(store::Event::kReplan)) {
    planner_ = NewPlanner();
    planner_->Start();
    feedback.set_withdraw(true);
    feedback.set_start_streaming(planner_->streams_all());
    has_news_ = true;
  }
  const Destination::Queue queue = inlet_.sink.QueueOf(child().name());
  has_news_ |= std::exchange(reported_needs_after_, queue.needs_after) != queue.needs_after;
  // A chore may be about to want something earlier than any request now.
  if (may_ask && !replica_.has_chores() && queue.has_room && !UpstreamOf(child()).paused) {
    GAPLESS_RETURN_IF_ERROR(Ask(feedback));
  }
  // While series are held back it falls by the second, which is no news.
  const double completion = this->completion();
  has_news_ |=
      std::exchange(reported_completion_, completion) != completion && !replica_.deferral();
  if (!std::exchange(has_news_, false) && feedback.requests().empty()) return std::nullopt;

  feedback.set_channel(channel_);
  if (replica_.gate().is_withholding() && reported_fault_ != counters_.fault) {
    feedback.set_fault(reported_fault_ = counters_.fault);
  }
  if (!may_report()) return feedback;
  feedback.set_completion(completion);
  feedback.set_complete_until(ToUnixMillis(std::min(replica_.FetchedUntil(), queue.needs_after)));
  feedback.set_complete_revision(Raw(child().replica().progress().complete_revision));
  return feedback;
}

absl::Status ChildReceiver::Ask(v1::ChannelFeedback& feedback) {
  const size_t answered = requests_made_ - planner_->in_flight();
  const size_t limit = std::min(kFirstRequests + answered, inlet_.config.max_requests_in_flight);
  // Requests for priority parts have room of their own, so that they never wait for the others.
  const size_t most = std::min(limit + kFirstRequests, inlet_.config.max_requests_in_flight);
  const size_t most_others = child().catalog().priority().empty()
                                 ? limit
                                 : std::max<size_t>(std::min(limit, most - most / 8), 1);
  for (size_t checks = 0; planner_->in_flight() < most;) {
    was_cut_short_ = checks == kChecksPerTurn;
    if (was_cut_short_) break;
    GAPLESS_ASSIGN_OR_RETURN(
        const std::optional<Request> request,
        planner_->Next(asks_only_priority() || planner_->in_flight() >= most_others));
    was_cut_short_ = planner_->was_cut_short();
    if (!request) break;
    ++requests_made_;
    v1::RangeRequest& sent = *feedback.add_requests();
    sent.set_part(Raw(request->part));
    PutSpan(request->range, *sent.mutable_span());
    sent.set_slack((request->limit - request->range.before).count());
    sent.set_start_streaming(request->start_streaming);
    if (!request->held) continue;
    PutFingerprint(*request->held, *sent.mutable_held());
    ++checks;
  }
  return absl::OkStatus();
}

void ChildReceiver::TellSiblings() {
  if (!referrals_) return;
  if (std::exchange(referred_losses_, counters_.lost_ranges) != counters_.lost_ranges)
    referrals_->NoteLoss();
  using enum Referrals::Reach;
  referrals_->SetReach(replica_.gate().is_withholding() ? kNone
                       : replica_.deferral()            ? kPriority
                                                        : kAll);
}

std::optional<SyncPhase> ChildReceiver::PhaseOf(PartId part) const {
  if (phase_ == Phase::kSubscribing) return std::nullopt;
  return planner_->PhaseOf(part);
}

void ChildReceiver::Describe(ChannelStatus& status) const {
  status.connected = true;
  status.compressed = inlet_.session.is_compressed();
  status.active_series = replica_.gate().CountActive(inlet_.clocks.WallClock());
  status.queue_size = planner_->in_flight();
  if (replica_.deferral()) status.deferred_for = replica_.deferral();
  if (!may_report()) return;
  status.completion = completion();
  if (status.paused || status.deferred_for) return;
  status.time_left_seconds =
      fetched_millis_.SecondsFor(child().catalog().pending_millis(), inlet_.clocks.Now());
}

}  // namespace gapless::replication
