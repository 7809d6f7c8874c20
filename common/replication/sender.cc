#include "common/replication/sender.h"

#include <algorithm>

#include "common/model/status.h"
#include "common/model/text.h"
#include "common/replication/upstream.h"
#include "common/store/readers.h"

namespace gapless {
namespace {

using Seconds = std::chrono::duration<double>;

// The store stays locked while a stream is served, so others get a turn after this many.
constexpr int kBackfillBatchesPerTurn = 4;

constexpr std::string_view kNoChannel = "the stream is at its limit of children: add a shard";

// Empty for a child that is not to be offered.
std::vector<StoreId> PathOf(const Source& source, const ReplicationConfig& config) {
  const Journal& journal = source.journal();
  const std::optional<Upstream>& upstream = source.state().upstream;
  const bool is_offered = config.offers_all_children
                              ? !upstream || !upstream->forgotten
                              : source.name() == journal.name ||
                                    (HasFormerName(source) && !source.catalog().charts().empty());
  if (!is_offered) return {};
  std::vector<StoreId> path = upstream ? upstream->path : std::vector<StoreId>();
  path.push_back(journal.store_id);
  return path;
}

std::chrono::microseconds Micros(uint64_t count) {
  constexpr uint64_t kCentury = uint64_t{1} << 52;
  return std::chrono::microseconds(std::min(count, kCentury));
}

}  // namespace

Sender::Sender(Link& link, std::string reader, ParentTallies& tallies)
    : outlet_{.link = link,
              .window = {link.config(),
                         std::min(link.config().buffer_bytes, link.peer().buffer_bytes)},
              .reader = std::move(reader),
              .epoch = link.environment().Now(),
              .clock_sent = link.environment().Now()},
      tallies_(tallies) {}

absl::Status Sender::Take(const Message& message, Instant arrived, Transaction& transaction) {
  if (message.has_subscribe()) return Subscribe(message.subscribe(), transaction);
  if (message.has_feedback()) {
    return TakeFeedback(message.feedback(), arrived, transaction.writable().ok());
  }
  if (!message.has_decline())
    return absl::InvalidArgumentError("a sender cannot take this message");
  TakeDecline(message.decline(), transaction.writable().ok());
  return absl::OkStatus();
}

void Sender::TakeDecline(const v1::Decline& decline, bool may_edit) {
  const auto it = channels_.find(decline.channel());
  if (it == channels_.end()) return;
  Channel& channel = it->second;
  Source& source = *channel.source;
  const std::string detail = PeerText(decline.detail());
  channel.sender.reset();
  channel.cause = v1::Decline::Cause_IsValid(decline.cause()) ? decline.cause()
                                                              : v1::Decline::CAUSE_UNSPECIFIED;
  const bool is_refusal = channel.cause == v1::Decline::CAUSE_UNSPECIFIED;
  if (is_refusal) {
    channel.tally->fault = detail;
    outlet_.link.Report(true, "refused by the parent", source.name(), detail);
  }
  const auto known = source.state().readers.find(reader());
  if (!may_edit || known == source.state().readers.end()) return;
  if (known->second.is_presumed) {
    source.EditState().readers.erase(reader());
  } else if (!is_refusal && channel.cause != v1::Decline::CAUSE_OTHER_STREAM) {
    source.EditState().readers.erase(reader());
    outlet_.link.Report(false, "no longer keeping data for the parent", source.name(), detail);
  }
}

absl::Status Sender::Subscribe(const v1::Subscribe& subscribe, Transaction& transaction) {
  const auto it = channels_.find(subscribe.channel());
  if (it == channels_.end()) return absl::OkStatus();  // Withdrawn meanwhile.
  Channel& channel = it->second;
  Source& source = *channel.source;
  GAPLESS_ASSIGN_OR_RETURN(channel.sender,
                           ChildSender::Start(outlet_, source, *channel.tally, subscribe));
  // This store may be a backup or a renamed copy of one that still runs under the name. It must not
  // undo what the receiver has had from that one since.
  if (IsNoLongerCollected(source) && channel.sender->is_behind_receiver()) {
    outlet_.link.Report(false, "the parent has gone on with another store of this child",
                        source.name());
    superseded_.insert(source.name());
    Withdraw(source.name());
    if (transaction.writable().ok()) source.EditState().readers.erase(reader());
    return absl::OkStatus();
  }
  channel.cause = v1::Decline::CAUSE_UNSPECIFIED;
  channel.tally->fault.clear();
  return transaction.writable().ok() ? KeepDataForReader(source) : absl::OkStatus();
}

absl::Status Sender::KeepDataForReader(Source& source) {
  const auto known = source.state().readers.find(reader());
  if (known != source.state().readers.end()) {
    if (known->second.is_presumed) source.EditState().readers[reader()] = {};
    return absl::OkStatus();
  }
  if (source.state().readers.size() >= kMaxReaders) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(source.name()), " has ", kMaxReaders,
                                                   " parents already: Forget those that are gone"));
  }
  source.EditState().readers[reader()] = {};
  if (outlet_.link.config().offers_all_children && outlet_.link.only_child().empty()) {
    ExpectReaderOfNewChildren(source.journal(), reader());
  }
  return absl::OkStatus();
}

absl::Status Sender::TakeFeedback(const v1::Feedback& feedback, Instant arrived, bool may_edit) {
  GAPLESS_RETURN_IF_ERROR(
      outlet_.window.Acknowledge(feedback.acknowledged(), Micros(feedback.held_micros()), arrived));
  if (feedback.has_stamp()) {
    const Seconds lag = arrived - outlet_.epoch - Micros(feedback.stamp());
    if (lag < Seconds(0)) return absl::InvalidArgumentError("a stamp lies in the future");
    lag_seconds_ = lag.count();
  }
  if (feedback.has_allowance()) outlet_.window.Allow(feedback.allowance());
  for (const v1::ChannelFeedback& entry : feedback.channels()) {
    const auto it = channels_.find(entry.channel());
    if (it == channels_.end() || !it->second.sender) continue;
    it->second.tally->last_contact = outlet_.link.environment().WallClock();
    GAPLESS_RETURN_IF_ERROR(it->second.sender->Take(entry, may_edit));
  }
  return absl::OkStatus();
}

void Sender::UpdateOffers(Transaction& transaction, const Presences& presences) {
  for (const auto& [name, source] : transaction.sources()) {
    if (!outlet_.link.MayCarry(name) || superseded_.contains(name)) continue;
    std::vector<StoreId> path = PathOf(*source, outlet_.link.config());
    const auto unusual = presences.find(name);
    const Presence presence = unusual == presences.end() ? Presence() : unusual->second;
    if (const auto it = channel_by_child_.find(name); it != channel_by_child_.end()) {
      const Channel& channel = channels_.at(it->second);
      if (channel.path == path && channel.labels == source->state().labels) {
        TellPresence(it->second, presence);
        continue;
      }
      Withdraw(name);
    }
    if (path.empty()) continue;
    if (channels_.size() < outlet_.link.config().max_channels) {
      Offer(*source, std::move(path), presence);
    } else if (Tally& tally = tallies_[{reader(), name}]; tally.fault != kNoChannel) {
      tally.fault = kNoChannel;
      outlet_.link.Report(true, "a child is not passed on", {}, tally.fault);
    }
  }
}

void Sender::TellPresence(uint32_t id, const Presence& presence) {
  Presence& told = channels_.at(id).presence;
  if (told == presence) return;
  told = presence;
  Message message;
  message.mutable_presence()->set_channel(id);
  PutPresence(presence, *message.mutable_presence());
  outlet_.link.Send(std::move(message));
}

void Sender::Withdraw(std::string_view child) {
  const auto it = channel_by_child_.find(child);
  if (it == channel_by_child_.end()) return;
  Message message;
  message.mutable_decline()->set_channel(it->second);
  outlet_.link.Send(std::move(message));
  channels_.erase(it->second);
  channel_by_child_.erase(it);
}

void Sender::Offer(Source& source, std::vector<StoreId> path, const Presence& presence) {
  Message message;
  v1::Offer& offer = *message.mutable_offer();
  offer.set_channel(next_channel_++);
  offer.set_child(source.name());
  for (const Label label : source.state().labels) {
    (*offer.mutable_labels())[std::string(label.name)] = label.value;
  }
  for (const StoreId id : path) offer.add_path(Raw(id));
  offer.set_is_leftover(!outlet_.link.config().shard.Owns(source.name()) ||
                        IsNoLongerCollected(source));
  if (presence != Presence()) PutPresence(presence, *offer.mutable_presence());

  Tally& tally = tallies_[{reader(), source.name()}];
  tally.NoteConnected(outlet_.link);
  channels_[offer.channel()] = {&source, &tally, std::move(path), source.state().labels, presence};
  channel_by_child_[source.name()] = offer.channel();
  outlet_.link.Send(std::move(message));
}

absl::Status Sender::Pump(Transaction& transaction, const Presences& presences) {
  UpdateOffers(transaction, presences);
  for (auto& [id, channel] : channels_) {
    if (channel.sender) channel.sender->SendLive();
  }

  const SendWindow& window = outlet_.window;
  int batches = 0;
  for (size_t idle = 0; idle < channels_.size() && batches < kBackfillBatchesPerTurn;) {
    if (!window.HasRoomForBackfill() || window.paced_until() > outlet_.link.environment().Now())
      break;
    auto it = channels_.lower_bound(next_turn_);
    if (it == channels_.end()) it = channels_.begin();
    next_turn_ = it->first + 1;
    bool has_sent = false;
    if (it->second.sender) {
      GAPLESS_ASSIGN_OR_RETURN(has_sent, it->second.sender->SendBackfill());
    }
    idle = has_sent ? 0 : idle + 1;
    batches += has_sent ? 1 : 0;
  }
  return absl::OkStatus();
}

std::optional<Instant> Sender::WakeAt() const {
  if (!outlet_.window.HasRoomForBackfill()) return std::nullopt;
  std::optional<Instant> earliest;
  for (const auto& [id, channel] : channels_) {
    if (channel.sender) earliest = Earlier(earliest, channel.sender->WakeAt());
  }
  if (!earliest) return std::nullopt;
  return std::max(*earliest, outlet_.window.paced_until());
}

void Sender::NoteDisconnect(const Disconnect& why) {
  for (auto& [id, channel] : channels_) {
    if (channel.cause == v1::Decline::CAUSE_UNSPECIFIED) channel.tally->NoteDisconnected(why);
  }
}

void Sender::Describe(ChannelStatus& status) const {
  const auto it = channel_by_child_.find(status.child);
  if (it == channel_by_child_.end()) return;
  const Channel& channel = channels_.at(it->second);
  status.other_shard |= channel.cause == v1::Decline::CAUSE_OTHER_SHARD;
  status.standby |= channel.cause == v1::Decline::CAUSE_OTHER_SENDER;
  if (!channel.sender) return;
  // The tally is shared with any other stream to this parent, which may have come or gone since.
  status.tally.address = outlet_.link.address();
  const Instant now = outlet_.link.environment().Now();
  status.connected = true;
  status.compressed = outlet_.link.is_compressed();
  status.buffer_used_ratio = outlet_.window.used_ratio();
  status.downstream_lag_seconds = lag_seconds_;
  status.oldest_unacked_seconds = Seconds(now - outlet_.window.oldest().value_or(now)).count();
  channel.sender->Describe(status);
}

}  // namespace gapless
