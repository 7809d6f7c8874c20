#include "common/replication/send/child_sender.h"

#include <algorithm>
#include <numeric>

#include "common/base/status.h"
#include "common/replication/origin.h"
#include "common/replication/seals.h"
#include "common/replication/send/answer.h"
#include "common/replication/send/live_samples.h"
#include "common/replication/send/resume.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr Millis kClockInterval = std::chrono::seconds(10);
// Backfill is sent only while the buffer is under half full. After an overflow, live rows resume
// only well below that, or they would fill the buffer again before backfill had a turn.
constexpr double kResumeLiveBelow = 0.25;
// Announcements take at most a fifth of the link's time, when parts keep changing.
constexpr int kPauseBetweenPasses = 4;
// A check may read two blocks, and adds next to nothing to its batch.
constexpr size_t kChecksPerBatch = 128;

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

Knowledge KnowledgeOf(const v1::Subscribe& subscribe, const v1::Resume& resume) {
  const Revision complete{subscribe.complete_revision()};
  if (resume.has_shared_revision()) {
    return {.complete = std::min(complete, Revision{resume.shared_revision()}),
            .lacks_definitions = true};
  }
  Knowledge knowledge{.complete = complete,
                      .priority = Revision{subscribe.priority_revision()},
                      .lacks_definitions = subscribe.announce_all()};
  if (const v1::PassMark& pass = subscribe.pass(); Revision{pass.revision()} > complete) {
    knowledge.pass = {Revision{pass.revision()}, PartId{pass.next_part()}};
  }
  return knowledge;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildSender>> ChildSender::Start(Outlet& outlet,
                                                                store::ChildStore& child,
                                                                ChannelCounters& counters,
                                                                const v1::Subscribe& subscribe) {
  const store::StoreState& state = child.store_state();
  GAPLESS_ASSIGN_OR_RETURN(v1::Resume resume,
                           ResumeFor(subscribe, state.store_id, state.runs, state.revision));
  const uint64_t claimed = std::max(
      {subscribe.complete_revision(), subscribe.priority_revision(), subscribe.pass().revision()});
  if (subscribe.step() <= 0 || claimed > subscribe.seen_revision()) {
    return absl::InvalidArgumentError("a subscription has no step, or impossible progress");
  }
  resume.set_is_leftover(IsNoLongerCollected(child));
  return std::unique_ptr<ChildSender>(
      new ChildSender(outlet, child, counters, subscribe, std::move(resume)));
}

ChildSender::ChildSender(Outlet& outlet, store::ChildStore& child, ChannelCounters& counters,
                         const v1::Subscribe& subscribe, v1::Resume resume)
    : outlet_(outlet),
      child_(child),
      counters_(counters),
      channel_(subscribe.channel()),
      step_(std::min(Millis(subscribe.step()), kAllTime.length())),
      receiver_has_siblings_(subscribe.has_siblings()),
      resume_(std::move(resume)),
      feed_(child.Follow()),
      announcer_(child, KnowledgeOf(subscribe, resume_.value())),
      stream_all_(subscribe.start_streaming()),
      round_(outlet.link.round()),
      classes_{{{Announcer::Scope::kPriority, RequestQueue(subscribe.newest_first())},
                {Announcer::Scope::kAll, RequestQueue(subscribe.newest_first())}}} {
  if (!subscribe.has_seals_revision()) return;
  seals_sent_ = resume_->has_shared_revision() ? Revision{0} : Revision{subscribe.seals_revision()};
}

absl::Status ChildSender::Handle(const v1::ChannelFeedback& feedback, bool may_edit) {
  for (Class& parts : classes_) {
    if (feedback.withdraw()) parts.requests.Clear();
  }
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
  is_sending_ |= !feedback.requests().empty();
  if (classes_[0].requests.size() + classes_[1].requests.size() > 2 * kMaxRequestsInFlight) {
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

  if (sent.has_held() && !request.start_streaming) request.held = GetFingerprint(sent.held());

  const auto last = last_answers_.find(request.part);
  if (!request.held && last != last_answers_.end() &&
      last->second.batch > outlet_.window.acknowledged() &&
      last->second.covered.Contains(request.range.first())) {
    request.range.after = last->second.covered.before;
    request.range.before = std::max(request.range.before, request.range.after);
    if (request.range.empty() && !request.start_streaming) return absl::OkStatus();
  }
  classes_.at(child_.catalog().priority().Contains(request.part) ? 0 : 1).requests.Add(request);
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
  TellOrigin(child_, sent_origin_, draft.batch());
  if (receiver_has_siblings_) {
    const uint64_t seen = draft.batch().revision() + draft.batch().ahead();
    draft.batch().set_unchanged_for(seen - std::min(seen, Raw(child_.last_change())));
  }
  if (now - outlet_.clock_sent >= kClockInterval) {
    draft.batch().set_clock(ToUnixMillis(outlet_.clocks.WallClock()));
    outlet_.clock_sent = now;
  }
  const size_t bytes =
      outlet_.session.Send(std::move(draft.message), outlet_.window.is_link_thin());
  outlet_.link.NoteSent(bytes);
  outlet_.window.NoteSent(lane, bytes, committed, now);
  counters_.Count(lane, draft.samples, bytes, now);
}

absl::Status ChildSender::SendLive() {
  const uint64_t acknowledged = outlet_.window.acknowledged();
  while (!answers_in_flight_.empty() && answers_in_flight_.front().first <= acknowledged) {
    answers_in_flight_.pop_front();
  }
  if (answers_in_flight_.empty()) last_answers_.clear();
  for (Class& parts : classes_) {
    if (parts.next_pass || parts.pass_end_batch > acknowledged) continue;
    const Instant now = outlet_.clocks.Now();
    parts.next_pass = now + kPauseBetweenPasses * (now - parts.pass_started);
  }
  if (outlet_.window.used_ratio() < kResumeLiveBelow) has_overflowed_ = false;

  const LinkPolicy& link = outlet_.link;
  is_sending_ |= round_ != link.round();
  round_ = link.round();
  if (feed_->overflowed()) {
    gathering_.GiveUp();
    announcer_.Rescan();
    last_backlog_ = child_.last_change();
  }
  if (!is_sending_) {
    Gather();
    return absl::OkStatus();
  }
  Gathering::Changes changes = gathering_.Take();
  std::ranges::move(feed_->Drain(), std::back_inserter(changes));
  Draft draft;
  for (const auto& change : changes) {
    GAPLESS_RETURN_IF_ERROR(AddChange(*change, draft));
    if (!link.gathers() || change == changes.back()) {
      if (draft.rows.empty() && draft.bytes == 0) continue;
      announcer_.CompleteIfCurrent(draft.batch());
      SendRows(draft);
    }
  }
  TellDeferral();
  return absl::OkStatus();
}

void ChildSender::Gather() {
  for (auto& change : feed_->Drain()) {
    last_backlog_ = std::max(last_backlog_, change->revision);
    gathering_.Add(std::move(change), outlet_.link.deferral().has_value());
  }
}

void ChildSender::TellDeferral() {
  const std::optional<GapReason> reason = outlet_.link.deferral();
  std::optional<Time> after;
  if (reason && announcer_.has_stale_without_priority()) {
    const auto subscriber = child_.state().subscribers.find(outlet_.subscriber);
    after = child_.extent().after;
    if (subscriber != child_.state().subscribers.end()) {
      after = std::max(*after, subscriber->second.needs_after);
    }
    // The receiver's report echoes this time, so one that could rise might never settle.
    after = std::min(*after, deferred_after_.value_or(*after));
  }
  if ((reason == deferral_ && after == deferred_after_) || !outlet_.window.HasRoomForLive()) return;
  Draft draft = NewDraft(child_.store_state().revision);
  v1::Deferral& deferral = *draft.batch().mutable_deferral();
  if (reason) deferral.set_reason(static_cast<v1::GapReason>(*reason));
  if (after) deferral.set_after(ToUnixMillis(*after));
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  deferral_ = reason;
  deferred_after_ = after;
}

bool ChildSender::MayStream(PartId part) {
  const bool is_priority = child_.catalog().priority().Contains(part);
  has_overflowed_ |= !outlet_.window.HasRoomForLive();
  return !has_overflowed_ && outlet_.link.room(is_priority) > 0 &&
         (is_priority || !outlet_.window.IsCongested()) &&
         (stream_all_ || announcer_.IsStreaming(part));
}

// It leaves `draft` empty, and of the same revision.
void ChildSender::SendRows(Draft& draft) {
  Instant committed = outlet_.clocks.Now();
  if (!draft.rows.empty()) {
    // A writer reads the clock before it waits for the store, which may be before the session
    // began.
    committed = std::max(draft.committed, outlet_.epoch);
    draft.samples = draft.rows.size();
    draft.batch().set_frame(encoder_.Encode(draft.rows, draft.payloads));
    draft.batch().set_stamp((committed - outlet_.epoch) / std::chrono::microseconds(1));
  }
  Draft next = NewDraft(Revision{draft.batch().revision()});
  Send(std::exchange(draft, std::move(next)), Lane::kLive, committed);
}

absl::Status ChildSender::AddChange(const store::Change& change, Draft& draft) {
  const ReplicationConfig& config = outlet_.config;
  const store::Catalog& catalog = child_.catalog();
  const LiveSamples live(change);
  // An announcement vouches for its part up to the batch's revision, so no later change may join
  // it.
  if (draft.bytes > 0) SendRows(draft);
  // A receiver takes in a batch's announcements first, and would ask for the rows that follow them.
  bool has_earlier_change = !draft.rows.empty();
  draft.batch().set_channel(channel_);
  draft.batch().set_revision(Raw(change.revision));
  draft.batch().set_ahead(Raw(child_.store_state().revision) - Raw(change.revision));

  std::vector<size_t> order(change.parts.size());
  std::iota(order.begin(), order.end(), 0);
  if (!catalog.priority().empty()) {
    std::ranges::stable_partition(
        order, [&](size_t i) { return catalog.priority().Contains(change.parts[i].part); });
  }
  for (const size_t i : order) {
    const store::Change::Entry& entry = change.parts[i];
    const store::Part* part = catalog.FindLoaded(entry.part);
    if (part == nullptr && !catalog.Has(entry.part)) continue;
    std::span<const Sample> samples = live.Of(i);
    TimeRange extent = entry.extent;
    size_t payload_bytes = PayloadBytesOf(samples, change.payloads);
    if (samples.size() > config.max_live_samples_per_batch ||
        payload_bytes > kMaxLivePayloadBytesPerBatch) {
      payload_bytes = 0;
      for (const auto& [series, point] : std::exchange(samples, {})) {
        extent = extent.Hull(TimeRange::Closed(point.time, point.time));
      }
    }
    if (draft.rows.size() + samples.size() > config.max_live_samples_per_batch ||
        draft.payload_bytes + payload_bytes > kMaxLivePayloadBytesPerBatch ||
        draft.bytes >= AnnouncementBytes(outlet_.window.batch_bytes()) / 2) {
      SendRows(draft);
      has_earlier_change = false;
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
      GAPLESS_ASSIGN_OR_RETURN(part, catalog.Find(entry.part));
    }
    if (samples.empty() || !announcer_.TryStream(*part, change.revision)) {
      if (std::exchange(has_earlier_change, false)) SendRows(draft);
      draft.bytes += announcer_.Announce(*part, extent, /*streaming=*/true, draft.batch());
    }
    if (draft.rows.empty()) draft.committed = change.committed;
    draft.rows.insert(draft.rows.end(), samples.begin(), samples.end());
    draft.payload_bytes += payload_bytes;
    if (payload_bytes == 0) continue;
    for (const Sample& sample : samples) draft.payloads.Add(change.payloads, sample.point.bits);
  }
  return absl::OkStatus();
}

// A pass over all parts needs no room while it would name none but priority parts.
bool ChildSender::MayAnnounce(const Class& parts) const {
  return outlet_.link.room(parts.is_priority() || !announcer_.has_stale_without_priority()) > 0;
}

std::optional<Instant> ChildSender::WakeAt(const Class& parts) const {
  if (!parts.requests.empty() && outlet_.link.room(parts.is_priority()) > 0) return Instant();
  if (!MayAnnounce(parts)) return std::nullopt;
  if (announcer_.IsInPass(parts.scope)) return Instant();
  return announcer_.HasNews(parts.scope) ? parts.next_pass : std::nullopt;
}

std::optional<Instant> ChildSender::WakeAt() const {
  if (!is_sending_) return std::nullopt;
  return HasSealsToSend() ? Instant() : Earlier(WakeAt(classes_[0]), WakeAt(classes_[1]));
}

bool ChildSender::is_settled() const {
  return !WakeAt() && classes_[0].next_pass && classes_[1].next_pass &&
         answers_in_flight_.empty() && !has_overflowed_;
}

absl::StatusOr<bool> ChildSender::SendBackfill() {
  if (!is_sending_) return false;
  for (Class& parts : classes_) {
    const bool is_pass_due =
        announcer_.IsInPass(parts.scope) || (announcer_.HasNews(parts.scope) && parts.next_pass &&
                                             *parts.next_pass <= outlet_.clocks.Now());
    if (is_pass_due && MayAnnounce(parts)) {
      GAPLESS_RETURN_IF_ERROR(SendAnnouncements(parts));
      return true;
    }
    if (!parts.requests.empty() && outlet_.link.room(parts.is_priority()) > 0) {
      GAPLESS_RETURN_IF_ERROR(SendAnswers(parts));
      return true;
    }
  }
  if (!HasSealsToSend()) return false;
  GAPLESS_RETURN_IF_ERROR(SendSeals());
  return true;
}

// A seal follows the announcement of what it counts, so that the receiver can explain what it
// lacks.
bool ChildSender::HasSealsToSend() const {
  return seals_sent_ && *seals_sent_ < child_.state().seals_revision &&
         !announcer_.HasNews(Announcer::Scope::kAll) &&
         outlet_.link.room(/*is_priority=*/false) > 0;
}

absl::Status ChildSender::SendSeals() {
  Draft draft = NewDraft(child_.store_state().revision);
  v1::Seals& seals = *draft.batch().mutable_seals();
  GAPLESS_RETURN_IF_ERROR(PutSeals(child_, seals_sent_.value(), BatchBytes(classes_[1]), seals));
  seals_sent_ = Revision{seals.revision()};
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  return absl::OkStatus();
}

void ChildSender::EndRoundIfDone() {
  if (outlet_.link.gathers() && is_settled()) is_sending_ = false;
}

// A batch of a few bytes would be all headers, so the last one may run the budget into debt.
size_t ChildSender::Room(const Class& parts) const {
  constexpr size_t kLeastBytes = 1024;
  return std::max(outlet_.link.room(parts.is_priority()), kLeastBytes);
}

size_t ChildSender::BatchBytes(const Class& parts) const {
  return std::min(outlet_.window.batch_bytes(), Room(parts));
}

// How many bytes of announcements go in one batch. They shrink severalfold when compressed.
size_t ChildSender::AnnouncementBytes(size_t batch_bytes) const {
  return std::min((outlet_.session.is_compressed() ? 4 : 1) * batch_bytes,
                  outlet_.config.max_batch_bytes);
}

absl::Status ChildSender::SendAnnouncements(Class& parts) {
  const Instant now = outlet_.clocks.Now();
  if (!announcer_.IsInPass(parts.scope) || parts.pass_started == Instant())
    parts.pass_started = now;
  Draft draft = NewDraft(child_.store_state().revision);
  GAPLESS_RETURN_IF_ERROR(announcer_.ContinuePass(parts.scope, AnnouncementBytes(BatchBytes(parts)),
                                                  streams_all(), draft.batch()));
  Send(std::move(draft), Lane::kBackfill, now);
  if (!announcer_.IsInPass(parts.scope)) {
    parts.pass_end_batch = outlet_.window.sent();
    parts.next_pass.reset();
  }
  return absl::OkStatus();
}

absl::Status ChildSender::SendAnswers(Class& parts) {
  const SendWindow& window = outlet_.window;
  RequestQueue& requests = parts.requests;
  const size_t target_bytes = BatchBytes(parts);
  const size_t block_bytes =
      std::min({std::max(target_bytes, window.flight_limit() / 2),
                outlet_.config.max_message_bytes / kBlocksPerMessage, Room(parts)});
  Draft draft = NewDraft(child_.store_state().revision);
  // An answer has at least one block, however little room is left. So stop if one like the last
  // would not fit.
  for (size_t last_bytes = 0, checks = 0; !requests.empty() && checks < kChecksPerBatch &&
                                          draft.bytes + last_bytes < target_bytes &&
                                          draft.weight < kMaxBatchSamples / 2;) {
    Request request = requests.front();
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.catalog().Find(request.part));
    if (const auto id =
            part == nullptr ? std::nullopt : StaleOverflowOf(*part, child_.catalog(), announcer_)) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* overflow, child_.catalog().Find(*id));
      draft.bytes +=
          announcer_.Announce(*overflow, overflow->extent(), streams_all(), draft.batch());
      continue;
    }
    if (request.held) {
      ++checks;
      GAPLESS_ASSIGN_OR_RETURN(const bool passes, PassesCheck(child_, part, request));
      if (!passes) {
        request.held.reset();
        requests.PopFront();
        requests.Add(request);
        continue;
      }
    }
    GAPLESS_ASSIGN_OR_RETURN(
        const Answered answered,
        WriteAnswer(child_, part, request, {step_, target_bytes - draft.bytes, block_bytes},
                    *draft.batch().add_answers()));
    last_bytes = answered.bytes;
    draft.bytes += answered.bytes;
    draft.samples += answered.samples;
    draft.weight += answered.weight;
    if (answered.is_last) requests.PopFront();
    requests.Trim(request.part, answered.covered);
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
  status.queue_size = classes_[0].requests.size() + classes_[1].requests.size();
  status.deferred_for = deferral_;
  status.counters.fault = fault_;
  for (const auto& [batch, answers] : answers_in_flight_) status.queue_size += answers;
  if (!completion_) return;
  const bool is_outdated = last_backlog_ > completion_revision_ || feed_->has_backlog();
  status.completion = is_outdated ? std::min(*completion_, kAlmostComplete) : *completion_;
  if (complete_until_ > kAllTime.after) status.complete_until = complete_until_;
  status.time_left_seconds = completion_rate_.SecondsFor(1 - *completion_, outlet_.clocks.Now());
}

}  // namespace gapless::replication
