#include "common/replication/receive/receiver.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless {

void ChildOffer::NoteHeard(Time time) const {
  if (presence.away) time = presence.away->last_contact;
  receiver->counters().last_contact = time == Time() ? std::nullopt : std::optional(time);
}

size_t Receiver::CountCatchingUp() const {
  return std::ranges::count_if(offers_, [](const auto& entry) {
    return entry.second.receiver && entry.second.receiver->is_catching_up();
  });
}

absl::Status Receiver::Handle(Message& message, size_t bytes, Instant arrived) {
  if (message.has_batch()) return HandleBatch(*message.mutable_batch(), bytes, arrived);
  if (message.has_offer()) return HandleOffer(message.offer());
  if (message.has_presence()) return HandlePresence(message.presence(), arrived);
  if (!message.has_decline())
    return absl::InvalidArgumentError("a receiver cannot take this message");
  offers_.erase(message.decline().channel());
  return absl::OkStatus();
}

absl::Status Receiver::HandleOffer(const v1::Offer& sent) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(sent.child()));
  const bool is_repeated = std::ranges::any_of(offers_, [&](const auto& entry) {
    return entry.first == sent.channel() || entry.second.child == sent.child();
  });
  if (is_repeated || offers_.size() >= kMaxChannels) {
    return absl::InvalidArgumentError(
        absl::StrCat("a channel or a child is offered twice, or more than ", kMaxChannels, " are"));
  }
  if (sent.path().empty() || sent.path_size() > static_cast<int>(kMaxPathLength)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a child's path must have 1 to ", kMaxPathLength, " stores"));
  }
  ChildOffer offer{.channel = sent.channel(),
                   .child = sent.child(),
                   .is_leftover = sent.is_leftover(),
                   .presence = GetPresence(sent.presence()),
                   .presence_changed = session_.environment().Now()};
  std::vector<Label> labels;
  for (const auto& [name, value] : sent.labels()) labels.push_back({name, value});
  GAPLESS_ASSIGN_OR_RETURN(offer.labels, Labels::From(labels));
  for (const uint64_t id : sent.path()) offer.path.push_back(StoreId{id});
  offers_.emplace(sent.channel(), std::move(offer));
  return absl::OkStatus();
}

absl::Status Receiver::HandlePresence(const v1::Presence& presence, Instant arrived) {
  const auto it = offers_.find(presence.channel());
  if (it == offers_.end())
    return absl::InvalidArgumentError("a presence is for no offered channel");
  if (it->second.presence.away.has_value() != presence.is_away())
    it->second.presence_changed = arrived;
  it->second.presence = GetPresence(presence);
  return absl::OkStatus();
}

absl::Status Receiver::HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived) {
  ++taken_;
  last_arrived_ = arrived;
  if (batch.has_stamp() && !stamp_) stamp_ = batch.stamp();
  if (!batch.answers().empty()) {
    allowance_meter_.NoteBackfill(bytes, allowance_.backfill_bytes_per_second(), arrived);
  }
  const auto it = offers_.find(batch.channel());
  if (it == offers_.end()) return absl::InvalidArgumentError("a batch is for no offered channel");
  ChildOffer& offer = it->second;
  if (offer.receiver && offer.receiver->is_void()) offer.receiver.reset();
  if (!offer.receiver) return absl::OkStatus();

  absl::Status status = offer.receiver->Handle(batch, bytes, arrived);
  if (absl::IsNotFound(status)) {
    offer.receiver.reset();
    offer.needs_definitions = true;
  } else {
    // Only the end of the announcements shows that every definition has come.
    if (offer.receiver->is_ready()) offer.needs_definitions = false;
    return status;
  }
  return absl::OkStatus();
}

void Receiver::Accept(ChildOffer& offer, ChildStore& child, ChannelCounters& counters) {
  if (child.state().labels != offer.labels) child.EditState().labels = offer.labels;
  if (UpstreamOf(child).path != offer.path) {
    SetPath(child, offer.path,
            /*is_same_peer=*/counters.peer.empty() || counters.peer == session_.peer().name);
  }
  counters.NoteConnected(session_);
  offer.refusal.clear();
  offer.cause = v1::Decline::CAUSE_UNSPECIFIED;
  offer.contest.reset();
  offer.receiver = std::make_unique<ChildReceiver>(session_, child, counters, offer.channel,
                                                   ++offer.attempts, offer.needs_definitions);
}

void Receiver::Refuse(ChildOffer& offer, std::string refusal, Instant review_at,
                      v1::Decline::Cause cause) {
  offer.receiver.reset();
  offer.review_at = review_at;
  offer.contest.reset();
  if (offer.refusal == refusal && offer.cause == cause) return;
  offer.cause = cause;
  offer.refusal = std::move(refusal);
  if (cause == v1::Decline::CAUSE_UNSPECIFIED) {
    session_.Report(true, "child refused", offer.child, offer.refusal);
  }
  Message message;
  message.mutable_decline()->set_channel(offer.channel);
  message.mutable_decline()->set_detail(offer.refusal);
  message.mutable_decline()->set_cause(cause);
  session_.Send(std::move(message));
}

void Receiver::SendFeedback(const v1::Allowance& allowance) {
  Environment& environment = session_.environment();
  const bool may_ask = 2 * environment.Waiting(session_.id()) < session_.config().buffer_bytes;
  const bool allowance_changed =
      allowance.backfill_bytes_in_flight() != allowance_.backfill_bytes_in_flight() ||
      allowance.backfill_bytes_per_second() != allowance_.backfill_bytes_per_second();

  Message message;
  const auto send = [&] {
    v1::Feedback& feedback = *message.mutable_feedback();
    feedback.set_acknowledged(taken_);
    if (std::exchange(acknowledged_, taken_) != taken_) {
      feedback.set_held_micros((environment.Now() - last_arrived_) / std::chrono::microseconds(1));
    }
    if (const auto stamp = std::exchange(stamp_, std::nullopt)) feedback.set_stamp(*stamp);
    session_.Send(std::exchange(message, {}));
  };
  if (allowance_changed && CountCatchingUp() > 0) {
    *message.mutable_feedback()->mutable_allowance() = allowance_ = allowance;
  }
  size_t entries = 0;
  for (auto& [id, offer] : offers_) {
    auto feedback = offer.receiver ? offer.receiver->Feedback(may_ask) : std::nullopt;
    if (!feedback) continue;
    entries += 2 + feedback->requests_size();
    *message.mutable_feedback()->add_channels() = *std::move(feedback);
    if (entries < kMaxRequestsInFlight / 2) continue;
    send();
    entries = 0;
  }
  if (message.has_feedback() || taken_ != acknowledged_) send();
}

void Receiver::NoteDisconnect(const Disconnect& why, Time last_heard) {
  for (auto& [id, offer] : offers_) {
    if (!offer.receiver) continue;
    offer.NoteHeard(last_heard);
    offer.receiver->counters().NoteDisconnected(why);
  }
}

}  // namespace gapless
