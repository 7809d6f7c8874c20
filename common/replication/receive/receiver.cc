#include "common/replication/receive/receiver.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::replication {

void Receiver::MarkAllDue() {
  for (const auto& [channel, offer] : offers_) due_.insert(due_.end(), channel);
}

std::vector<const ChildOffer*> Receiver::DueOffers() const {
  std::vector<const ChildOffer*> due;
  for (const uint32_t channel : due_) {
    if (const ChildOffer& offer = offers_.at(channel); offer.receiver()) due.push_back(&offer);
  }
  return due;
}

bool Receiver::AwaitsAdmission() const {
  return std::ranges::any_of(due_, [&](uint32_t channel) {
    const ChildOffer& offer = offers_.at(channel);
    return offer.receiver() ? offer.receiver()->is_void() : offer.state() == OfferState::kUndecided;
  });
}

size_t Receiver::CountCatchingUp() const {
  return std::ranges::count_if(
      DueOffers(), [](const ChildOffer* offer) { return offer->receiver()->is_catching_up(); });
}

ApplyResult Receiver::Handle(Message& message, size_t bytes, Instant arrived) {
  if (message.has_batch()) return HandleBatch(*message.mutable_batch(), bytes, arrived);
  if (message.has_offer()) {
    if (absl::Status status = HandleOffer(message.offer()); !status.ok()) {
      return ApplyResult::PeerFault(std::move(status));
    }
  } else if (message.has_presence()) {
    const auto it = offers_.find(message.presence().channel());
    if (it == offers_.end()) return ApplyResult::PeerFault("a presence is for no offered channel");
    it->second.NotePresence(message.presence(), arrived);
    if (it->second.receiver()) due_.insert(it->first);
  } else if (message.has_decline()) {
    offers_.erase(message.decline().channel());
    due_.erase(message.decline().channel());
  } else {
    return ApplyResult::PeerFault("a receiver cannot take this message");
  }
  return {};
}

absl::Status Receiver::HandleOffer(const v1::Offer& sent) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(sent.child()));
  const bool is_repeated = std::ranges::any_of(offers_, [&](const auto& entry) {
    return entry.first == sent.channel() || entry.second.child() == sent.child();
  });
  if (is_repeated || offers_.size() >= kMaxChannels) {
    return absl::InvalidArgumentError(
        absl::StrCat("a channel or a child is offered twice, or more than ", kMaxChannels, " are"));
  }
  if (sent.path().empty() || sent.path_size() > static_cast<int>(kMaxPathLength)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a child's path must have 1 to ", kMaxPathLength, " stores"));
  }
  std::vector<Label> labels;
  for (const auto& [name, value] : sent.labels()) labels.push_back({name, value});
  GAPLESS_ASSIGN_OR_RETURN(Labels checked, Labels::From(labels));
  offers_.try_emplace(sent.channel(), inlet_, sent, std::move(checked));
  return absl::OkStatus();
}

ApplyResult Receiver::HandleBatch(v1::Batch& batch, size_t bytes, Instant arrived) {
  ++received_;
  last_arrived_ = arrived;
  if (batch.has_stamp() && !stamp_) stamp_ = batch.stamp();
  if (!batch.answers().empty()) {
    allowance_meter_.NoteBackfill(bytes, allowance_.backfill_bytes_per_second(), arrived);
  }
  const auto it = offers_.find(batch.channel());
  if (it == offers_.end()) return ApplyResult::PeerFault("a batch is for no offered channel");
  due_.insert(batch.channel());
  return it->second.HandleBatch(batch, bytes, arrived);
}

bool Receiver::is_busy() const {
  return std::ranges::any_of(DueOffers(),
                             [](const ChildOffer* offer) { return offer->receiver()->is_busy(); });
}

absl::Status Receiver::Work() {
  for (const ChildOffer* offer : DueOffers()) GAPLESS_RETURN_IF_ERROR(offer->receiver()->Work());
  return absl::OkStatus();
}

absl::Status Receiver::SendFeedback(const v1::Allowance& allowance) {
  const bool may_ask = 2 * inlet_.session.WaitingBytes() < inlet_.config.buffer_bytes;
  const bool allowance_changed =
      allowance.backfill_bytes_in_flight() != allowance_.backfill_bytes_in_flight() ||
      allowance.backfill_bytes_per_second() != allowance_.backfill_bytes_per_second();

  Message message;
  const auto send = [&] {
    v1::Feedback& feedback = *message.mutable_feedback();
    feedback.set_acknowledged(received_);
    if (std::exchange(acknowledged_, received_) != received_) {
      feedback.set_held_micros((inlet_.clocks.Now() - last_arrived_) /
                               std::chrono::microseconds(1));
    }
    if (const auto stamp = std::exchange(stamp_, std::nullopt)) feedback.set_stamp(*stamp);
    inlet_.session.Send(std::exchange(message, {}));
  };
  if (allowance_changed && CountCatchingUp() > 0) {
    *message.mutable_feedback()->mutable_allowance() = allowance_ = allowance;
  }
  size_t entries = 0;
  for (const ChildOffer* offer : DueOffers()) {
    GAPLESS_ASSIGN_OR_RETURN(auto feedback, offer->receiver()->Feedback(may_ask));
    if (!feedback) continue;
    entries += 2 + feedback->requests_size();
    *message.mutable_feedback()->add_channels() = *std::move(feedback);
    if (entries < kMaxRequestsInFlight / 2) continue;
    send();
    entries = 0;
  }
  if (message.has_feedback() || received_ != acknowledged_) send();
  std::erase_if(due_, [&](uint32_t channel) {
    const ChildReceiver* receiver = offers_.at(channel).receiver();
    return receiver == nullptr || receiver->is_settled();
  });
  return absl::OkStatus();
}

void Receiver::NoteDisconnect(const Disconnect& why) {
  for (auto& [id, offer] : offers_) {
    if (offer.state() != OfferState::kAccepted) continue;
    offer.UpdateLastContact();
    offer.receiver()->counters().NoteDisconnected(why, inlet_.clocks.WallClock());
  }
}

}  // namespace gapless::replication
