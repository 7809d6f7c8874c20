#include "common/replication/send/child_sender.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/origin.h"
#include "common/replication/send/resume.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr Millis kClockInterval = std::chrono::seconds(10);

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

bool ChildSender::HasHandedOver() const {
  return completion_ == 1 && completion_revision_ >= child_.last_change() && !HasSealsToSend() &&
         !outlet_.window.oldest();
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
