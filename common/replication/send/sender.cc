#include "common/replication/send/sender.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"
#include "common/store/store.h"

namespace gapless::replication {
namespace {

using Seconds = std::chrono::duration<double>;

// The store stays locked while a stream is served, so others get a turn after this many.
constexpr int kBackfillBatchesPerTurn = 4;

// A receiver may have more to ask for, a moment after its last acknowledgement.
constexpr Millis kLinger = std::chrono::seconds(2);

constexpr std::string_view kNoChannel = "the stream is at its limit of children: add a shard";

// Empty for a child that is not to be offered.
std::vector<StoreId> PathOf(const store::ChildStore& child, const ReplicationConfig& config) {
  const store::StoreState& store_state = child.store_state();
  const std::optional<store::Upstream>& upstream = child.state().upstream;
  const bool is_offered =
      config.offers_all_children
          ? !upstream || !upstream->forgotten
          : child.name() == store_state.name || (HasFormerName(child) && !child.catalog().empty());
  // A sibling has named the child, and not yet its origin. This store must not pass for that.
  const bool is_only_named = upstream && upstream->path.empty() && child.catalog().empty();
  if (!is_offered || is_only_named || child.state().undated) return {};
  std::vector<StoreId> path = upstream ? upstream->path : std::vector<StoreId>();
  path.push_back(store_state.store_id);
  return path;
}

std::chrono::microseconds Micros(uint64_t count) {
  constexpr uint64_t kCentury = uint64_t{1} << 52;
  return std::chrono::microseconds(std::min(count, kCentury));
}

// A parent that has been wiped or restored subscribes with less than it has reported. Its next
// report comes only after all announcements.
void DoubtLastReport(store::ChildStore& child, const std::string& parent, Revision complete) {
  const auto known = child.state().subscribers.find(parent);
  if (known != child.state().subscribers.end() &&
      complete < std::min(known->second.complete_revision, child.last_change())) {
    child.subscribers().NoteReport(parent, complete, kAllTime.after, /*completion=*/0);
  }
}

}  // namespace

Sender::Sender(Session& session, const ReplicationConfig& config, Clocks& clocks,
               std::string subscriber, Senders& all)
    : outlet_{.session = session,
              .config = config,
              .clocks = clocks,
              .link = all.link,
              .window = {config, std::min(config.buffer_bytes, session.peer().buffer_bytes),
                         all.measures[subscriber]},
              .subscriber = std::move(subscriber),
              .epoch = clocks.Now(),
              .clock_sent = clocks.Now()},
      all_counters_(all.counters) {}

absl::Status Sender::Handle(const Message& message, Instant arrived, store::WriteTxn& transaction) {
  if (message.has_subscribe()) return Subscribe(message.subscribe(), transaction);
  if (message.has_feedback()) {
    return HandleFeedback(message.feedback(), arrived, transaction.writable().ok());
  }
  if (!message.has_decline())
    return absl::InvalidArgumentError("a sender cannot take this message");
  HandleDecline(message.decline(), transaction.writable().ok());
  return absl::OkStatus();
}

void Sender::HandleDecline(const v1::Decline& decline, bool may_edit) {
  const auto it = channels_.find(decline.channel());
  if (it == channels_.end()) return;
  Channel& channel = it->second;
  store::ChildStore& child = *channel.child;
  const std::string detail = PeerText(decline.detail());
  channel.sender.reset();
  channel.is_answered = true;
  due_.erase(decline.channel());
  channel.cause = v1::Decline::Cause_IsValid(decline.cause()) ? decline.cause()
                                                              : v1::Decline::CAUSE_UNSPECIFIED;
  const bool is_refusal = channel.cause == v1::Decline::CAUSE_UNSPECIFIED;
  if (is_refusal) {
    channel.counters->fault = detail;
    outlet_.session.Report({.is_fault = true,
                            .message = "refused by the parent",
                            .child = child.name(),
                            .detail = detail});
  }
  const auto known = child.state().subscribers.find(subscriber());
  if (!may_edit || known == child.state().subscribers.end()) return;
  if (known->second.is_presumed) {
    child.subscribers().Remove(subscriber());
  } else if (!is_refusal && channel.cause != v1::Decline::CAUSE_OTHER_STREAM) {
    child.subscribers().Remove(subscriber());
    outlet_.session.Report({.message = "no longer keeping data for the parent",
                            .child = child.name(),
                            .detail = detail});
  }
}

absl::Status Sender::Subscribe(const v1::Subscribe& subscribe, store::WriteTxn& transaction) {
  const auto it = channels_.find(subscribe.channel());
  if (it == channels_.end()) return absl::OkStatus();  // Withdrawn meanwhile.
  Channel& channel = it->second;
  store::ChildStore& child = *channel.child;
  GAPLESS_ASSIGN_OR_RETURN(channel.sender,
                           ChildSender::Start(outlet_, child, *channel.counters, subscribe));
  // This store may be a backup or a renamed copy of a child that still runs elsewhere. Serving the
  // receiver would rewind it, though that child has lost nothing.
  if (IsNoLongerCollected(child) && channel.sender->is_behind_receiver()) {
    outlet_.session.Report({.message = "the parent has gone on with another store of this child",
                            .child = child.name()});
    superseded_.insert(child.name());
    Withdraw(child.name());
    if (transaction.writable().ok()) child.subscribers().Remove(subscriber());
    return absl::OkStatus();
  }
  due_.insert(subscribe.channel());
  channel.is_answered = true;
  channel.cause = v1::Decline::CAUSE_UNSPECIFIED;
  channel.counters->fault.clear();
  if (!transaction.writable().ok()) return absl::OkStatus();
  DoubtLastReport(child, subscriber(), Revision{subscribe.complete_revision()});
  return KeepDataForSubscriber(transaction, child);
}

absl::Status Sender::KeepDataForSubscriber(store::WriteTxn& transaction, store::ChildStore& child) {
  const auto known = child.state().subscribers.find(subscriber());
  if (known != child.state().subscribers.end()) {
    if (known->second.is_presumed) child.subscribers().Add(subscriber());
    return absl::OkStatus();
  }
  if (child.state().subscribers.size() >= store::kMaxSubscribers) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(child.name()), " has ",
                                                   store::kMaxSubscribers,
                                                   " parents already: Forget those that are gone"));
  }
  child.subscribers().Add(subscriber());
  if (outlet_.config.offers_all_children && outlet_.session.only_child().empty()) {
    transaction.AddFleetSubscriber(subscriber());
  }
  return absl::OkStatus();
}

absl::Status Sender::HandleFeedback(const v1::Feedback& feedback, Instant arrived, bool may_edit) {
  GAPLESS_RETURN_IF_ERROR(
      outlet_.window.Acknowledge(feedback.acknowledged(), Micros(feedback.held_micros()), arrived));
  last_feedback_ = arrived;
  if (feedback.has_stamp()) {
    const Seconds lag = arrived - outlet_.epoch - Micros(feedback.stamp());
    if (lag < Seconds(0)) return absl::InvalidArgumentError("a stamp lies in the future");
    lag_seconds_ = lag.count();
  }
  if (feedback.has_allowance()) outlet_.window.Allow(feedback.allowance());
  for (const v1::ChannelFeedback& entry : feedback.channels()) {
    const auto it = channels_.find(entry.channel());
    if (it == channels_.end() || !it->second.sender) continue;
    due_.insert(entry.channel());
    it->second.counters->last_contact = outlet_.clocks.WallClock();
    GAPLESS_RETURN_IF_ERROR(it->second.sender->Handle(entry, may_edit));
  }
  return absl::OkStatus();
}

void Sender::UpdateOffer(store::WriteTxn& transaction, const Source& source) {
  const std::string& name = source.child->name();
  if (!outlet_.session.MayCarry(name) || superseded_.contains(name)) return;
  std::vector<StoreId> path = PathOf(*source.child, outlet_.config);
  if (const auto it = channel_by_child_.find(name); it != channel_by_child_.end()) {
    const Channel& channel = channels_.at(it->second);
    if (channel.path == path && channel.labels == source.child->state().labels) {
      if (channel.sender) due_.insert(it->second);
      return UpdatePresence(it->second, source.presence);
    }
    Withdraw(name);
  }
  if (path.empty()) return;
  if (channels_.size() < outlet_.config.max_channels) {
    Offer(*transaction.Find(name), std::move(path), source.presence);
  } else if (ChannelCounters& counters = all_counters_[{subscriber(), name}];
             counters.fault != kNoChannel) {
    counters.fault = kNoChannel;
    outlet_.session.Report(
        {.is_fault = true, .message = "a child is not passed on", .detail = counters.fault});
  }
}

// A presence would overtake the announcements of what this store has just heard of. Until they have
// gone out, the receiver must not take the time that they cover for known.
void Sender::UpdatePresence(uint32_t id, Presence presence) {
  const Channel& channel = channels_.at(id);
  const Time told = channel.presence.known_until();
  const bool ends_announcing = channel.presence.is_announcing && !presence.is_announcing;
  if (channel.sender && (presence.known_until() > told || ends_announcing)) {
    auto& [waiting, revision] =
        waiting_presences_.try_emplace(id, presence, channel.child->last_change()).first->second;
    if (std::exchange(waiting, presence) != presence) revision = channel.child->last_change();
    presence.heard_until = std::min(told, presence.known_until());
    presence.is_announcing |= channel.presence.is_announcing;
  } else {
    waiting_presences_.erase(id);
  }
  TellPresence(id, presence);
}

void Sender::TellWaitingPresences() {
  for (auto it = waiting_presences_.begin(); it != waiting_presences_.end();) {
    const auto& [presence, revision] = it->second;
    if (const auto channel = channels_.find(it->first); channel != channels_.end()) {
      if (channel->second.sender && !channel->second.sender->HasTold(revision)) {
        ++it;
        continue;
      }
      TellPresence(it->first, presence);
    }
    it = waiting_presences_.erase(it);
  }
}

void Sender::TellPresence(uint32_t id, const Presence& presence) {
  Presence& told = channels_.at(id).presence;
  if (told == presence) return;
  told = presence;
  Message message;
  message.mutable_presence()->set_channel(id);
  PutPresence(presence, *message.mutable_presence());
  outlet_.session.Send(std::move(message));
}

std::vector<std::string_view> Sender::OfferedChildren() const {
  std::vector<std::string_view> names;
  names.reserve(channel_by_child_.size());
  for (const auto& [name, channel] : channel_by_child_) names.push_back(name);
  return names;
}

bool Sender::AwaitsAnswer(std::string_view child) const {
  const auto it = channel_by_child_.find(child);
  return it != channel_by_child_.end() && !channels_.at(it->second).is_answered;
}

const ChildSender* Sender::SubscriptionTo(std::string_view child) const {
  const auto it = channel_by_child_.find(child);
  return it == channel_by_child_.end() ? nullptr : channels_.at(it->second).sender.get();
}

void Sender::Withdraw(std::string_view child) {
  const auto it = channel_by_child_.find(child);
  if (it == channel_by_child_.end()) return;
  Message message;
  message.mutable_decline()->set_channel(it->second);
  outlet_.session.Send(std::move(message));
  channels_.erase(it->second);
  due_.erase(it->second);
  channel_by_child_.erase(it);
}

void Sender::Offer(store::ChildStore& child, std::vector<StoreId> path, const Presence& presence) {
  Message message;
  v1::Offer& offer = *message.mutable_offer();
  offer.set_channel(next_channel_++);
  offer.set_child(child.name());
  for (const Label label : child.state().labels) {
    (*offer.mutable_labels())[std::string(label.name)] = label.value;
  }
  for (const StoreId id : path) offer.add_path(Raw(id));
  offer.set_is_leftover(!outlet_.config.shard.Owns(child.name()) || IsNoLongerCollected(child));
  if (presence != Presence()) PutPresence(presence, *offer.mutable_presence());

  ChannelCounters& counters = all_counters_[{subscriber(), child.name()}];
  counters.NoteConnected(outlet_.session.peer(), outlet_.session.address(),
                         outlet_.clocks.WallClock());
  channels_[offer.channel()] = {&child, &counters, std::move(path), child.state().labels, presence};
  channel_by_child_[child.name()] = offer.channel();
  outlet_.session.Send(std::move(message));
}

absl::Status Sender::Pump(store::WriteTxn& transaction, std::span<const Source> changed) {
  for (const Source& source : changed) UpdateOffer(transaction, source);
  const LinkPolicy& link = outlet_.link;
  const std::tuple policy(link.round(), link.deferral(), link.closed_until().has_value());
  if (std::exchange(policy_, policy) != policy) {
    for (const auto& [id, channel] : channels_) {
      if (channel.sender) due_.insert(id);
    }
  }
  for (const uint32_t id : due_) GAPLESS_RETURN_IF_ERROR(channels_.at(id).sender->SendLive());

  const SendWindow& window = outlet_.window;
  int batches = 0;
  for (size_t idle = 0; idle < due_.size() && batches < kBackfillBatchesPerTurn;) {
    if (!window.HasRoomForBackfill() || window.paced_until() > outlet_.clocks.Now()) break;
    auto it = due_.lower_bound(next_turn_);
    if (it == due_.end()) it = due_.begin();
    next_turn_ = *it + 1;
    GAPLESS_ASSIGN_OR_RETURN(const bool has_sent, channels_.at(*it).sender->SendBackfill());
    idle = has_sent ? 0 : idle + 1;
    batches += has_sent ? 1 : 0;
  }
  for (const uint32_t id : due_) channels_.at(id).sender->EndRoundIfDone();
  std::erase_if(due_, [&](uint32_t id) { return channels_.at(id).sender->is_settled(); });
  TellWaitingPresences();
  HangUpIfDone();
  return absl::OkStatus();
}

void Sender::HangUpIfDone() {
  const LinkPolicy& link = outlet_.link;
  const Instant now = outlet_.clocks.Now();
  hang_up_at_.reset();
  // What is on its way has been paid for.
  if (outlet_.window.oldest() || (!link.gathers() && !link.closed_until())) return;
  const auto hang_up = [&](Instant until, std::string why) {
    outlet_.session.End(
        {DisconnectReason::kSchedule, std::move(why), std::chrono::ceil<Millis>(until - now)});
  };
  size_t active_parts = 0;
  for (const auto& [id, channel] : channels_) {
    if (!channel.is_answered) return;
    if (channel.sender && !channel.sender->is_gathering() && !link.closed_until()) return;
    const store::Catalog& catalog = channel.child->catalog();
    active_parts += (link.deferral() ? catalog.priority() : catalog.loaded()).size();
  }
  if (const auto until = link.closed_until()) return hang_up(*until, "--link-budget is spent");
  if (!link.IsHangingUpCheaper(active_parts)) return;
  if (now >= last_feedback_ + kLinger) return hang_up(link.next_round(), "until --send-interval");
  hang_up_at_ = last_feedback_ + kLinger;
}

std::optional<Instant> Sender::WakeAt() const {
  if (hang_up_at_) return hang_up_at_;
  if (!outlet_.window.HasRoomForBackfill()) return std::nullopt;
  std::optional<Instant> earliest;
  for (const uint32_t id : due_) earliest = Earlier(earliest, channels_.at(id).sender->WakeAt());
  if (!earliest) return std::nullopt;
  return std::max(*earliest, outlet_.window.paced_until());
}

void Sender::NoteDisconnect(const Disconnect& why) {
  for (auto& [id, channel] : channels_) {
    if (channel.cause == v1::Decline::CAUSE_UNSPECIFIED)
      channel.counters->NoteDisconnected(why, outlet_.clocks.WallClock());
  }
}

void Sender::Describe(ChannelStatus& status) const {
  const auto it = channel_by_child_.find(status.child);
  if (it == channel_by_child_.end()) return;
  const Channel& channel = channels_.at(it->second);
  status.other_shard |= channel.cause == v1::Decline::CAUSE_OTHER_SHARD;
  status.standby |= channel.cause == v1::Decline::CAUSE_OTHER_SENDER;
  if (!channel.sender) return;
  // The counters are shared with any other session of this parent, which may have come or gone
  // since.
  status.counters.address = outlet_.session.address();
  const Instant now = outlet_.clocks.Now();
  status.connected = true;
  status.compressed = outlet_.session.is_compressed();
  status.buffer_used_ratio = outlet_.window.used_ratio();
  status.downstream_lag_seconds = lag_seconds_;
  status.oldest_unacked_seconds = Seconds(now - outlet_.window.oldest().value_or(now)).count();
  channel.sender->Describe(status);
}

}  // namespace gapless::replication
