#include "common/replication/receiver.h"

#include <algorithm>

#include "common/model/status.h"

namespace gapless {

void Offered::NoteHeard(Time time) const {
  if (presence.away) time = presence.away->last_contact;
  receiver->tally().last_contact = time == Time() ? std::nullopt : std::optional(time);
}

size_t Receiver::CountCatchingUp() const {
  return std::ranges::count_if(offers_, [](const auto& entry) {
    return entry.second.receiver && entry.second.receiver->is_catching_up();
  });
}

absl::Status Receiver::Take(Message& message, size_t bytes, Instant arrived) {
  if (message.has_batch()) return TakeBatch(*message.mutable_batch(), bytes, arrived);
  if (message.has_offer()) return TakeOffer(message.offer());
  if (message.has_presence()) return TakePresence(message.presence(), arrived);
  if (!message.has_decline())
    return absl::InvalidArgumentError("a receiver cannot take this message");
  offers_.erase(message.decline().channel());
  return absl::OkStatus();
}

absl::Status Receiver::TakeOffer(const v1::Offer& offer) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(offer.child()));
  const bool is_repeated = std::ranges::any_of(offers_, [&](const auto& entry) {
    return entry.first == offer.channel() || entry.second.child == offer.child();
  });
  if (is_repeated || offers_.size() >= kMaxChannels) {
    return absl::InvalidArgumentError(
        absl::StrCat("a channel or a child is offered twice, or more than ", kMaxChannels, " are"));
  }
  if (offer.path().empty() || offer.path_size() > static_cast<int>(kMaxPathLength)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a child's path must have 1 to ", kMaxPathLength, " stores"));
  }
  Offered offered{.channel = offer.channel(),
                  .child = offer.child(),
                  .is_leftover = offer.is_leftover(),
                  .presence = GetPresence(offer.presence()),
                  .presence_changed = link_.environment().Now()};
  std::vector<Label> labels;
  for (const auto& [name, value] : offer.labels()) labels.push_back({name, value});
  GAPLESS_ASSIGN_OR_RETURN(offered.labels, Labels::From(labels));
  for (const uint64_t id : offer.path()) offered.path.push_back(StoreId{id});
  offers_.emplace(offer.channel(), std::move(offered));
  return absl::OkStatus();
}

absl::Status Receiver::TakePresence(const v1::Presence& presence, Instant arrived) {
  const auto it = offers_.find(presence.channel());
  if (it == offers_.end())
    return absl::InvalidArgumentError("a presence is for no offered channel");
  if (it->second.presence.away.has_value() != presence.is_away())
    it->second.presence_changed = arrived;
  it->second.presence = GetPresence(presence);
  return absl::OkStatus();
}

absl::Status Receiver::TakeBatch(v1::Batch& batch, size_t bytes, Instant arrived) {
  ++taken_;
  last_arrived_ = arrived;
  if (batch.has_stamp() && !stamp_) stamp_ = batch.stamp();
  if (!batch.answers().empty()) {
    allowance_meter_.NoteBackfill(bytes, allowance_.backfill_bytes_per_second(), arrived);
  }
  const auto it = offers_.find(batch.channel());
  if (it == offers_.end()) return absl::InvalidArgumentError("a batch is for no offered channel");
  Offered& offered = it->second;
  if (offered.receiver && offered.receiver->is_void()) offered.receiver.reset();
  if (!offered.receiver) return absl::OkStatus();

  absl::Status status = offered.receiver->Take(batch, bytes, arrived);
  if (absl::IsNotFound(status)) {
    offered.receiver.reset();
    offered.needs_definitions = true;
  } else {
    // Only the end of the announcements shows that every definition has come.
    if (offered.receiver->is_ready()) offered.needs_definitions = false;
    return status;
  }
  return absl::OkStatus();
}

void Receiver::Accept(Offered& offered, Source& source, Tally& tally) {
  if (source.state().labels != offered.labels) source.EditState().labels = offered.labels;
  if (UpstreamOf(source).path != offered.path) {
    SetPath(source, offered.path,
            /*is_same_peer=*/tally.peer.empty() || tally.peer == link_.peer().name);
  }
  tally.NoteConnected(link_);
  offered.refusal.clear();
  offered.cause = v1::Decline::CAUSE_UNSPECIFIED;
  offered.contest.reset();
  offered.receiver = std::make_unique<ChildReceiver>(link_, source, tally, offered.channel,
                                                     ++offered.attempts, offered.needs_definitions);
}

void Receiver::Refuse(Offered& offered, std::string refusal, Instant review_at,
                      v1::Decline::Cause cause) {
  offered.receiver.reset();
  offered.review_at = review_at;
  offered.contest.reset();
  if (offered.refusal == refusal && offered.cause == cause) return;
  offered.cause = cause;
  offered.refusal = std::move(refusal);
  if (cause == v1::Decline::CAUSE_UNSPECIFIED) {
    link_.Report(true, "child refused", offered.child, offered.refusal);
  }
  Message message;
  message.mutable_decline()->set_channel(offered.channel);
  message.mutable_decline()->set_detail(offered.refusal);
  message.mutable_decline()->set_cause(cause);
  link_.Send(std::move(message));
}

void Receiver::SendFeedback(const v1::Allowance& allowance) {
  Environment& environment = link_.environment();
  const bool may_ask = 2 * environment.Waiting(link_.id()) < link_.config().buffer_bytes;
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
    link_.Send(std::exchange(message, {}));
  };
  if (allowance_changed && CountCatchingUp() > 0) {
    *message.mutable_feedback()->mutable_allowance() = allowance_ = allowance;
  }
  size_t entries = 0;
  for (auto& [id, offered] : offers_) {
    auto feedback = offered.receiver ? offered.receiver->Feedback(may_ask) : std::nullopt;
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
  for (auto& [id, offered] : offers_) {
    if (!offered.receiver) continue;
    offered.NoteHeard(last_heard);
    offered.receiver->tally().NoteDisconnected(why);
  }
}

}  // namespace gapless
