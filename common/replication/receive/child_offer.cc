#include "common/replication/receive/child_offer.h"

#include <algorithm>
#include <utility>

#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// An operator's Resync, or the end of another session, may have lifted the reason for a decline.
constexpr Millis kDeclineLifetime = std::chrono::seconds(1);

v1::Decline::Cause CauseOf(OfferState state) {
  switch (state) {
    case OfferState::kOtherShard:
      return v1::Decline::CAUSE_OTHER_SHARD;
    case OfferState::kOtherSender:
      return v1::Decline::CAUSE_OTHER_SENDER;
    case OfferState::kOtherStream:
      return v1::Decline::CAUSE_OTHER_STREAM;
    default:
      return v1::Decline::CAUSE_UNSPECIFIED;
  }
}

}  // namespace

ChildOffer::ChildOffer(const Inlet& inlet, const v1::Offer& sent, Labels labels)
    : inlet_(inlet),
      channel_(sent.channel()),
      child_(sent.child()),
      labels_(std::move(labels)),
      is_leftover_(sent.is_leftover()),
      presence_(GetPresence(sent.presence())),
      presence_changed_(inlet.clocks.Now()) {
  for (const uint64_t id : sent.path()) path_.push_back(StoreId{id});
}

void ChildOffer::NotePresence(const v1::Presence& presence, Instant arrived) {
  if (presence_.away.has_value() != presence.is_away()) presence_changed_ = arrived;
  presence_ = GetPresence(presence);
  if (receiver_) receiver_->SetUpstreamKnownUntil(presence_.known_until());
}

std::optional<Instant> ChildOffer::ReviewAt() const {
  if (state() == OfferState::kAccepted || state() == OfferState::kOtherShard) return std::nullopt;
  return review_at_;
}

NameContest::Outcome ChildOffer::Contest(Session& holder, Instant now) {
  return contest_.Review(holder, inlet_.session, now);
}

void ChildOffer::Enter(OfferVerdict verdict) {
  verdict_ = std::move(verdict);
  receiver_.reset();
  contest_ = {};
}

void ChildOffer::Accept(store::ChildStore& child, ChannelCounters& counters) {
  const Session& session = inlet_.session;
  if (child.state().labels != labels_) child.EditState().labels = labels_;
  if (UpstreamOf(child).path != path_) SetPath(child, path_, session.peer().name);
  counters.NoteConnected(session.peer(), session.address(), inlet_.clocks.WallClock());
  Enter({OfferState::kAccepted});
  receiver_ = std::make_unique<ChildReceiver>(inlet_, child, counters, channel_, ++attempts_,
                                              needs_definitions_);
  receiver_->SetUpstreamKnownUntil(presence_.known_until());
}

void ChildOffer::Decline(OfferVerdict verdict, Instant now) {
  const bool is_news = verdict.state != state() || verdict.refusal != verdict_.refusal;
  Enter(std::move(verdict));
  review_at_ = now + kDeclineLifetime;
  if (!is_news) return;
  if (is_refused()) {
    inlet_.session.Report({.is_fault = true,
                           .message = "child refused",
                           .child = child_,
                           .detail = verdict_.refusal});
  }
  Message message;
  message.mutable_decline()->set_channel(channel_);
  message.mutable_decline()->set_detail(verdict_.refusal);
  message.mutable_decline()->set_cause(CauseOf(state()));
  inlet_.session.Send(std::move(message));
}

void ChildOffer::ReopenIfVoid() {
  if (receiver_ && receiver_->is_void()) Enter({});
}

ApplyResult ChildOffer::HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived) {
  ReopenIfVoid();
  if (!receiver_) return {};
  ApplyResult result = receiver_->Handle(batch, bytes, arrived);
  if (result.kind == ApplyResult::Kind::kNeedsDefinitions) {
    Enter({});
    needs_definitions_ = true;
    return {};
  }
  // Only the end of the announcements shows that every definition has come.
  if (receiver_->is_ready()) needs_definitions_ = false;
  return result;
}

void ChildOffer::UpdateLastContact() const {
  const Time time = presence_.away ? presence_.away->last_contact : inlet_.session.LastContact();
  receiver_->counters().last_contact = time == Time() ? std::nullopt : std::optional(time);
}

Presence PresenceBy(const ChildOffer& offer) {
  Presence presence = offer.presence();
  if (!offer.receiver()->has_heard_all()) {
    presence.is_announcing = true;
    presence.heard_until = std::min(HeardUntil(offer.receiver()->child()),
                                    presence.heard_until.value_or(kAllTime.before));
  }
  return presence;
}

}  // namespace gapless::replication
