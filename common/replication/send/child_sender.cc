#include "common/replication/send/child_sender.h"

#include <algorithm>
#include <ranges>

#include "common/base/status.h"
#include "common/replication/send/answer.h"
#include "common/replication/send/live_samples.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr Millis kClockInterval = std::chrono::seconds(10);
// Backfill is sent only while the buffer is under half full. After an overflow, live rows resume
// only well below that, or they would fill the buffer again before backfill had a turn.
constexpr double kResumeLiveBelow = 0.25;
// Announcements take at most a fifth of the link's time, when parts keep changing.
constexpr int kPauseBetweenPasses = 4;
constexpr size_t kBlocksPerMessage = kMaxMessageBytes / codec::kMaxBlockBytes;

// The revision to which the receiver must go back, if it has seen what this store lacks.
std::optional<Revision> RewindRevisionOf(const v1::Subscribe& subscribe, const History& runs,
                                         const store::StoreState& store_state) {
  const Revision seen{subscribe.seen_revision()};
  const Revision shared = StoreId{subscribe.store_id()} == store_state.store_id
                              ? SharedRevision(runs, seen, store_state.runs, store_state.revision)
                              : Revision{0};
  // A receiver in the middle of a rewind must start it afresh if this store has been restored
  // again.
  const bool is_outdated = subscribe.announce_all() && !runs.empty() &&
                           std::ranges::count(store_state.runs, runs.back().id, &Run::id) == 0;
  if (shared == seen && !is_outdated) return std::nullopt;
  // The receiver finds what is intact from the marks in Part::changed, and of a run's appends only
  // the first leaves a mark. So the rewind goes back to the start of a run.
  return store_state.RunStart(Revision{Raw(shared) + 1});
}

// When the first run began that follows all those that the receiver knows.
std::optional<Time> ResumedAt(const History& known, const History& runs) {
  std::optional<Time> started;
  for (const Run& run : std::views::reverse(runs)) {
    if (std::ranges::count(known, run.id, &Run::id) > 0) break;
    if (run.started != Time()) started = run.started;
  }
  return started;
}

// A parent may store some of a part's series in another, overflow part. The answer for `part`
// settles the receiver's wait for those samples too, so the overflow must be announced first.
std::optional<PartId> StaleOverflowOf(const store::Part& part, const store::Catalog& catalog,
                                      const Announcer& announcer) {
  if (!part.binding()) return std::nullopt;
  for (const SeriesRef series : part.binding()->series) {
    if (series.part != part.id() && announcer.IsStale(series.part) && catalog.Has(series.part)) {
      return series.part;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildSender>> ChildSender::Start(Outlet& outlet,
                                                                store::ChildStore& child,
                                                                ChannelCounters& counters,
                                                                const v1::Subscribe& subscribe) {
  GAPLESS_ASSIGN_OR_RETURN(const History runs, GetRuns(subscribe.runs()));
  if (subscribe.step() <= 0 || subscribe.complete_revision() > subscribe.seen_revision()) {
    return absl::InvalidArgumentError("a subscription has no step, or impossible progress");
  }
  const std::optional<Revision> shared = RewindRevisionOf(subscribe, runs, child.store_state());
  std::unique_ptr<ChildSender> sender(new ChildSender(outlet, child, counters, subscribe, shared));
  if (const auto resumed_at = shared ? ResumedAt(runs, child.store_state().runs) : std::nullopt) {
    sender->resume_->set_resumed_at(ToUnixMillis(*resumed_at));
  }
  return sender;
}

ChildSender::ChildSender(Outlet& outlet, store::ChildStore& child, ChannelCounters& counters,
                         const v1::Subscribe& subscribe, std::optional<Revision> shared)
    : outlet_(outlet),
      child_(child),
      counters_(counters),
      channel_(subscribe.channel()),
      step_(std::min(Millis(subscribe.step()), kAllTime.length())),
      feed_(child.Follow()),
      announcer_(child,
                 std::min(Revision{subscribe.complete_revision()},
                          shared.value_or(child.store_state().revision)),
                 subscribe.announce_all() || shared),
      stream_all_(subscribe.start_streaming()) {
  v1::Resume& resume = resume_.emplace();
  resume.set_attempt(subscribe.attempt());
  resume.set_is_leftover(IsNoLongerCollected(child));
  if (shared) resume.set_shared_revision(Raw(*shared));
}

absl::Status ChildSender::Handle(const v1::ChannelFeedback& feedback, bool may_edit) {
  if (feedback.withdraw()) requests_ = {};
  if (feedback.has_fault()) {
    fault_ = PeerText(feedback.fault());
    outlet_.session.Report({.is_fault = true,
                            .message = "the parent holds some series back",
                            .child = child_.name(),
                            .detail = fault_});
  }
  if (feedback.has_start_streaming()) stream_all_ = feedback.start_streaming();
  for (const v1::RangeRequest& request : feedback.requests())
    GAPLESS_RETURN_IF_ERROR(Queue(request));
  if (requests_.size() > 2 * kMaxRequestsInFlight) {
    return absl::InvalidArgumentError(
        absl::StrCat("more than ", kMaxRequestsInFlight, " requests"));
  }

  if (!feedback.has_completion()) return absl::OkStatus();
  const double completion = feedback.completion();
  if (!(completion >= 0 && completion <= 1)) {
    return absl::InvalidArgumentError("a completion is not between 0 and 1");
  }
  if (completion > completion_.value_or(1)) {
    completion_rate_.Add(completion - completion_.value_or(1), outlet_.clocks.Now());
  }
  completion_ = completion;
  completion_revision_ = Revision{feedback.complete_revision()};
  complete_until_ = ClampedTime(feedback.complete_until());
  if (may_edit)
    child_.subscribers().NoteReport(outlet_.subscriber, completion_revision_, *complete_until_,
                                    completion);
  return absl::OkStatus();
}

absl::Status ChildSender::Queue(const v1::RangeRequest& sent) {
  Request request{.part = PartId{sent.part()}, .start_streaming = sent.start_streaming()};
  GAPLESS_ASSIGN_OR_RETURN(request.range, GetSpan(sent.span()));
  request.limit =
      request.range.before + std::clamp(Millis(sent.slack()), Millis(0), kAllTime.length());

  const auto last = last_answers_.find(request.part);
  if (last != last_answers_.end() && last->second.batch > outlet_.window.acknowledged() &&
      last->second.covered.Contains(request.range.first())) {
    request.range.after = last->second.covered.before;
    request.range.before = std::max(request.range.before, request.range.after);
    if (request.range.empty() && !request.start_streaming) return absl::OkStatus();
  }
  requests_.Add(request);
  return absl::OkStatus();
}

ChildSender::Draft ChildSender::NewDraft(Revision revision) const {
  Draft draft;
  draft.batch().set_channel(channel_);
  draft.batch().set_revision(Raw(revision));
  draft.batch().set_ahead(Raw(child_.store_state().revision) - Raw(revision));
  return draft;
}

void ChildSender::Send(Draft draft, Lane lane, Instant committed) {
  const Instant now = outlet_.clocks.Now();
  if (resume_) *draft.batch().mutable_resume() = *std::exchange(resume_, std::nullopt);
  if (now - outlet_.clock_sent >= kClockInterval) {
    draft.batch().set_clock(ToUnixMillis(outlet_.clocks.WallClock()));
    outlet_.clock_sent = now;
  }
  const size_t bytes = outlet_.session.Send(std::move(draft.message));
  outlet_.window.NoteSent(lane, bytes, committed, now);
  counters_.Count(lane, draft.samples, bytes, now);
}

absl::Status ChildSender::SendLive() {
  const uint64_t acknowledged = outlet_.window.acknowledged();
  while (!answers_in_flight_.empty() && answers_in_flight_.front().first <= acknowledged) {
    answers_in_flight_.pop_front();
  }
  if (answers_in_flight_.empty()) last_answers_.clear();
  if (!next_pass_ && pass_end_batch_ <= acknowledged) {
    const Instant now = outlet_.clocks.Now();
    next_pass_ = now + kPauseBetweenPasses * (now - pass_started_);
  }
  if (outlet_.window.used_ratio() < kResumeLiveBelow) has_overflowed_ = false;

  if (feed_->overflowed()) {
    announcer_.Rescan();
    last_backlog_ = child_.last_change();
  }
  for (const auto& change : feed_->Drain()) GAPLESS_RETURN_IF_ERROR(SendChange(*change));
  return absl::OkStatus();
}

bool ChildSender::MayStream(PartId part) {
  has_overflowed_ |= !outlet_.window.HasRoomForLive();
  return !has_overflowed_ && (stream_all_ || announcer_.IsStreaming(part));
}

absl::Status ChildSender::SendChange(const store::Change& change) {
  const ReplicationConfig& config = outlet_.config;
  const LiveSamples live(change);
  Draft draft = NewDraft(change.revision);
  std::vector<Sample> rows;
  const auto send = [&] {
    Instant committed = outlet_.clocks.Now();
    if (!rows.empty()) {
      // A writer reads the clock before it waits for the store, which may be before the session
      // began.
      committed = std::max(change.committed, outlet_.epoch);
      draft.samples = rows.size();
      draft.batch().set_frame(encoder_.Encode(rows));
      draft.batch().set_stamp((committed - outlet_.epoch) / std::chrono::microseconds(1));
    }
    Send(std::exchange(draft, NewDraft(change.revision)), Lane::kLive, committed);
    rows.clear();
  };

  for (size_t i = 0; i < change.parts.size(); ++i) {
    const store::Change::Entry& entry = change.parts[i];
    const store::Part* part = child_.catalog().FindLoaded(entry.part);
    if (part == nullptr && !child_.catalog().Has(entry.part)) continue;
    std::span<const Sample> samples = live.Of(i);
    TimeRange extent = entry.extent;
    if (samples.size() > config.max_live_samples_per_batch) {
      for (const auto& [series, point] : std::exchange(samples, {})) {
        extent = extent.Hull(TimeRange::Closed(point.time, point.time));
      }
    }
    if (rows.size() + samples.size() > config.max_live_samples_per_batch ||
        draft.bytes >= AnnouncementBytes() / 2) {
      send();
    }

    // A receiver that takes each part in order must fetch this change before any later row. So the
    // part stops streaming, until the receiver's next seam.
    const bool may_stream = MayStream(entry.part) && (stream_all_ || !samples.empty());
    if (!may_stream || samples.empty()) last_backlog_ = change.revision;
    if (!may_stream) {
      announcer_.MarkStale(entry.part);
      continue;
    }
    if (part == nullptr) {
      GAPLESS_ASSIGN_OR_RETURN(part, child_.catalog().Find(entry.part));
    }
    if (samples.empty() || !announcer_.TryStream(*part, change.revision)) {
      draft.bytes += announcer_.Announce(*part, extent, /*streaming=*/true, draft.batch());
    }
    rows.insert(rows.end(), samples.begin(), samples.end());
  }
  if (rows.empty() && draft.bytes == 0) return absl::OkStatus();
  announcer_.CompleteIfCurrent(draft.batch());
  send();
  return absl::OkStatus();
}

bool ChildSender::IsPassDue() const {
  if (announcer_.is_in_pass()) return true;
  return announcer_.HasNews() && next_pass_ && *next_pass_ <= outlet_.clocks.Now();
}

std::optional<Instant> ChildSender::WakeAt() const {
  if (announcer_.is_in_pass() || !requests_.empty()) return Instant();
  return announcer_.HasNews() ? next_pass_ : std::nullopt;
}

absl::StatusOr<bool> ChildSender::SendBackfill() {
  if (IsPassDue()) {
    GAPLESS_RETURN_IF_ERROR(SendAnnouncements());
    return true;
  }
  if (requests_.empty()) return false;
  GAPLESS_RETURN_IF_ERROR(SendAnswers());
  return true;
}

// How many bytes of announcements go in one batch. They shrink severalfold when compressed.
size_t ChildSender::AnnouncementBytes() const {
  return std::min(4 * outlet_.window.batch_bytes(), outlet_.config.max_batch_bytes);
}

absl::Status ChildSender::SendAnnouncements() {
  const Instant now = outlet_.clocks.Now();
  if (!announcer_.is_in_pass()) pass_started_ = now;
  Draft draft = NewDraft(child_.store_state().revision);
  GAPLESS_RETURN_IF_ERROR(
      announcer_.ContinuePass(AnnouncementBytes(), streams_all(), draft.batch()));
  Send(std::move(draft), Lane::kBackfill, now);
  if (!announcer_.is_in_pass()) {
    pass_end_batch_ = outlet_.window.sent();
    next_pass_.reset();
  }
  return absl::OkStatus();
}

absl::Status ChildSender::SendAnswers() {
  const SendWindow& window = outlet_.window;
  const size_t target_bytes = window.batch_bytes();
  const size_t block_bytes =
      std::min(window.flight_limit(), outlet_.config.max_message_bytes / kBlocksPerMessage);
  Draft draft = NewDraft(child_.store_state().revision);
  while (!requests_.empty() && draft.bytes < target_bytes && draft.samples < kMaxBatchSamples / 2) {
    const Request request = requests_.front();
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.catalog().Find(request.part));
    if (const auto id =
            part == nullptr ? std::nullopt : StaleOverflowOf(*part, child_.catalog(), announcer_)) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* overflow, child_.catalog().Find(*id));
      draft.bytes +=
          announcer_.Announce(*overflow, overflow->extent(), streams_all(), draft.batch());
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(
        const Answered answered,
        WriteAnswer(child_, part, request, {step_, target_bytes - draft.bytes, block_bytes},
                    *draft.batch().add_answers()));
    draft.bytes += answered.bytes;
    draft.samples += answered.samples;
    if (answered.is_last) requests_.PopFront();
    requests_.Trim(request.part, answered.covered);
    last_answers_[request.part] = {answered.covered, window.sent() + 1};

    // The receiver takes in announcements first, so it knows each dimension and time of the answer.
    const bool starts_streaming = answered.is_last && request.start_streaming;
    if (part != nullptr && (starts_streaming || announcer_.IsStale(part->id()))) {
      draft.bytes += announcer_.Announce(*part, part->extent(), starts_streaming || streams_all(),
                                         draft.batch());
    }
  }
  answers_in_flight_.emplace_back(window.sent() + 1, draft.batch().answers_size());
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  return absl::OkStatus();
}

void ChildSender::Describe(ChannelStatus& status) const {
  status.queue_size = requests_.size();
  status.counters.fault = fault_;
  for (const auto& [batch, answers] : answers_in_flight_) status.queue_size += answers;
  if (!completion_) return;
  const bool is_outdated = last_backlog_ > completion_revision_ || feed_->has_backlog();
  status.completion = is_outdated ? std::min(*completion_, kAlmostComplete) : *completion_;
  if (complete_until_ > kAllTime.after) status.complete_until = complete_until_;
  status.time_left_seconds = completion_rate_.SecondsFor(1 - *completion_, outlet_.clocks.Now());
}

}  // namespace gapless::replication
