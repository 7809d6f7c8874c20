#include "common/replication/child_receiver.h"

#include "common/model/status.h"
#include "common/replication/binder.h"

namespace gapless {
namespace {

// Series that are held back are tried again soon if there is room. Otherwise they are tried seldom,
// for the sake of those that have ended meanwhile and need no room. Each try sends all definitions.
constexpr Millis kRetryWithRoom = std::chrono::seconds(5);
constexpr Millis kRetryWithoutRoom = std::chrono::minutes(5);
constexpr int kRestPerAnnouncing = 20;
// Thousands of requests at once would never cross a thin link that keeps breaking. So the number
// in flight starts here, and grows by one with each that is answered.
constexpr size_t kFirstRequests = 128;

}  // namespace

ChildReceiver::ChildReceiver(Link& link, Source& source, Tally& tally, uint32_t channel,
                             uint32_t attempt, bool announce_all)
    : link_(link),
      tally_(tally),
      channel_(channel),
      attempt_(attempt),
      replica_(link, source, tally),
      planner_(NewPlanner()),
      replans_(source.replans()),
      clears_(source.clears()),
      recalls_(UpstreamOf(source).recalls),
      subscribed_(link.environment().Now()) {
  const Upstream& upstream = UpstreamOf(source);
  Message message;
  v1::Subscribe& subscribe = *message.mutable_subscribe();
  subscribe.set_channel(channel);
  subscribe.set_attempt(attempt);
  if (upstream.store_id) subscribe.set_store_id(Raw(*upstream.store_id));
  PutRuns(upstream.runs, *subscribe.mutable_runs());
  subscribe.set_complete_revision(Raw(source.progress().complete_revision));
  subscribe.set_seen_revision(Raw(source.progress().seen_revision));
  subscribe.set_step(link.config().step.count());
  subscribe.set_start_streaming(planner_->streams_all());
  subscribe.set_announce_all(announce_all || upstream.rejoin || recalls_ > 0 ||
                             !source.progress().withheld.empty());
  link.Send(std::move(message));
}

std::unique_ptr<Planner> ChildReceiver::NewPlanner() const {
  const ReplicationConfig& config = link_.config();
  // Live rows never wait for a backfill that is not going to happen.
  const bool streams_all = config.catch_up == CatchUp::kLiveFirst || !config.backfill ||
                           !link_.peer().can_backfill || UpstreamOf(source()).paused;
  return std::make_unique<Planner>(source(), config.step, streams_all);
}

bool ChildReceiver::is_void() const {
  if (source().clears() != clears_ || UpstreamOf(source()).recalls != recalls_) return true;
  if (phase_ != Phase::kReady || !replica_.gate().is_withholding()) return false;
  const Instant::duration waited = link_.environment().Now() - subscribed_;
  return waited >=
             std::max<Instant::duration>(kRetryWithRoom, kRestPerAnnouncing * announcing_took_) &&
         (waited >= kRetryWithoutRoom || replica_.gate().has_room());
}

bool ChildReceiver::is_catching_up() const {
  // What is pending at the sender too cannot be fetched yet, so it needs no share of the budget.
  const bool may_ask = planner_->has_more_to_ask() || replans_ != source().replans();
  return phase_ != Phase::kReady || planner_->in_flight() > 0 ||
         (may_ask && !UpstreamOf(source()).paused);
}

absl::Status ChildReceiver::Take(v1::Batch& batch, size_t bytes, Instant arrived) {
  if (phase_ == Phase::kSubscribing) {
    if (!batch.has_resume() || batch.resume().attempt() != attempt_) return absl::OkStatus();
    replica_.Resume(batch.resume());
    phase_ = Phase::kAnnouncing;
  }
  const Revision revision{batch.revision()};
  const Revision seen{batch.revision() + batch.ahead()};
  if (seen < revision || batch.complete_behind() > batch.revision()) {
    return absl::InvalidArgumentError("a batch has impossible revisions");
  }
  Progress& progress = source().EditProgress();
  progress.seen_revision = std::max(progress.seen_revision, seen);
  has_news_ = true;
  if (batch.has_clock()) {
    const auto waited = std::chrono::duration_cast<Millis>(link_.environment().Now() - arrived);
    tally_.clock_skew = ClampedTime(batch.clock()) + waited - link_.environment().WallClock();
  }

  for (const v1::Announcement& announcement : batch.announcements()) {
    GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, replica_.TakeAnnouncement(announcement, revision));
    if (chart != nullptr) planner_->NoteAnnounced(*chart, announcement.streaming());
  }
  size_t live_samples = 0;
  if (!batch.frame().empty()) {
    auto rows = decoder_.Decode(batch.frame());
    if (!rows.ok()) return PeerFault(rows.status());
    live_samples = rows->size();
    GAPLESS_RETURN_IF_ERROR(replica_.TakeRows(*std::move(rows), arrived));
  }
  GAPLESS_ASSIGN_OR_RETURN(const size_t answered_samples, TakeAnswers(batch));
  for (const v1::Absence& dropped : batch.dropped()) {
    GAPLESS_RETURN_IF_ERROR(replica_.TakeDropped(dropped));
  }
  if (!batch.dropped().empty()) {
    replica_.RecheckPending();
    planner_->Start();
  }
  if (batch.has_complete_behind()) {
    const bool had_withheld = !source().progress().withheld.empty();
    replica_.Complete(Revision{batch.revision() - batch.complete_behind()});
    if (phase_ != Phase::kReady) {
      EndAnnouncements();
    } else if (had_withheld && source().progress().withheld.empty()) {
      planner_->Start();
    }
  }
  tally_.Count(live_samples > 0 ? Path::kLive : Path::kBackfill, live_samples + answered_samples,
               bytes, arrived);
  return absl::OkStatus();
}

void ChildReceiver::EndAnnouncements() {
  phase_ = Phase::kReady;
  announcing_took_ = link_.environment().Now() - subscribed_;
  if (std::exchange(recalls_, 0) > 0) EditUpstream(source()).recalls = 0;
  replica_.GiveUpUnbound();
  planner_->Start();
}

absl::StatusOr<size_t> ChildReceiver::TakeAnswers(v1::Batch& batch) {
  const double pending = source().pending_millis();
  size_t samples = 0;
  for (v1::Answer& answer : *batch.mutable_answers()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange covered, GetSpan(answer.covered()));
    GAPLESS_ASSIGN_OR_RETURN(Chart * chart, FindBound(source(), ChartId{answer.chart()}));
    GAPLESS_ASSIGN_OR_RETURN(const size_t taken, replica_.TakeAnswer(*chart, covered, answer,
                                                                     Revision{batch.revision()}));
    planner_->NoteAnswered(*chart, covered, answer.rest() != v1::GAP_REASON_UNSPECIFIED);
    samples += taken;
    if (samples > kMaxBatchSamples) {
      return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxBatchSamples, " samples"));
    }
  }
  if (const double fetched = pending - source().pending_millis(); fetched > 0) {
    source().EditProgress().fetched_millis += fetched;
    fetched_millis_.Add(fetched, link_.environment().Now());
  }
  return samples;
}

std::optional<v1::ChannelFeedback> ChildReceiver::Feedback(bool may_ask) {
  if (phase_ != Phase::kReady) return std::nullopt;
  v1::ChannelFeedback feedback;
  if (std::exchange(replans_, source().replans()) != source().replans()) {
    planner_ = NewPlanner();
    planner_->Start();
    feedback.set_withdraw(true);
    feedback.set_start_streaming(planner_->streams_all());
    has_news_ = true;
  }
  const Destination* destination = link_.config().destination;
  const auto queue =
      destination == nullptr ? Destination::Queue() : destination->QueueOf(source().name());
  has_news_ |= std::exchange(reported_needs_after_, queue.needs_after) != queue.needs_after;
  if (may_ask && queue.has_room && !UpstreamOf(source()).paused) Ask(feedback);
  const double completion = CompletionOf(source());
  has_news_ |= std::exchange(reported_completion_, completion) != completion;
  if (!std::exchange(has_news_, false) && feedback.requests().empty()) return std::nullopt;

  feedback.set_channel(channel_);
  if (replica_.gate().is_withholding() && reported_fault_ != tally_.fault) {
    feedback.set_fault(reported_fault_ = tally_.fault);
  }
  feedback.set_completion(completion);
  feedback.set_complete_until(ToUnixMillis(std::min(CompleteUntil(source()), queue.needs_after)));
  feedback.set_complete_revision(Raw(source().progress().complete_revision));
  return feedback;
}

void ChildReceiver::Ask(v1::ChannelFeedback& feedback) {
  const size_t answered = requests_made_ - planner_->in_flight();
  const size_t limit = std::min(kFirstRequests + answered, link_.config().max_requests_in_flight);
  while (planner_->in_flight() < limit) {
    const std::optional<Request> request = planner_->Next();
    if (!request) break;
    ++requests_made_;
    v1::RangeRequest& sent = *feedback.add_requests();
    sent.set_chart(Raw(request->chart));
    PutSpan(request->range, *sent.mutable_span());
    sent.set_slack((request->limit - request->range.before).count());
    sent.set_start_streaming(request->start_streaming);
  }
}

std::optional<ChartState> ChildReceiver::StateOf(ChartId chart) const {
  if (phase_ == Phase::kSubscribing) return std::nullopt;
  return planner_->StateOf(chart);
}

void ChildReceiver::Describe(ChannelStatus& status) const {
  status.connected = true;
  status.compressed = link_.is_compressed();
  status.active_series = replica_.gate().active();
  status.queue_size = planner_->in_flight();
  if (phase_ != Phase::kReady) return;
  status.completion = CompletionOf(source());
  if (status.paused) return;
  status.time_left_seconds =
      fetched_millis_.SecondsFor(source().pending_millis(), link_.environment().Now());
}

}  // namespace gapless
