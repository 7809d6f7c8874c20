#include "common/replication/node.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/bundle/importer.h"
#include "common/replication/ephemeral.h"
#include "common/replication/send/parent_admission.h"
#include "common/replication/siblings/lender.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr size_t kMaxUncompressedPeers = 4096;
constexpr size_t kMaxRemovalsPerCommit = 256;

// Forget refuses a child from then on. That must not keep out a child that the former owner has
// only let go, should the shards change again.
bool IsLetGo(const store::ChildStore& child, const Shard& shard) {
  const store::Erasure& erasure = child.state().erasure;
  return UpstreamOf(child).forgotten && !shard.Owns(child.name()) &&
         !erasure.has_samples_in_files && !erasure.has_labels_in_files;
}

}  // namespace

std::optional<Instant> Node::Step(std::span<StreamEvent> events) {
  absl::StatusOr<store::WriteTxn> transaction = store_.Write();
  if (!transaction.ok()) {
    FailSessions(events, transaction.status());
    return std::nullopt;
  }
  EndAllIfReopened(*transaction);
  agenda_.NoteCommits(store_.stats().commits);

  senders_.link.Advance(*transaction, environment_);

  absl::Status status = HandleAll(events, *transaction);
  const bool is_sweep = status.ok() && BeginSweepIfDue();
  if (status.ok()) status = WorkAndCommit(is_sweep, *transaction);
  if (!status.ok()) {
    transaction->Abandon(status);
    FailSessions(events, status);
    return std::nullopt;
  }
  if (is_sweep) agenda_.ReviewBy(AdmitWaitingParents());
  // Feedback takes the channels that it settles off the agenda, so list their children first.
  std::vector<Source> changed;
  if (!DueSessions(Role::kSender).empty() || HasDueLender()) {
    changed = is_sweep ? AllSources(*transaction) : DueSources();
  }
  if (!is_sweep) PostDuePresences();
  std::optional<Instant> next = SendRequests(*transaction);
  next = Earlier(next, PumpSenders(changed, *transaction));
  PumpLenders(changed, is_sweep, *transaction);
  if (is_sweep) TellDecisions(*transaction);
  const bool has_dropped = DropEnded();
  if (has_dropped && config_.has_siblings) next = environment_.Now();
  if (is_sweep || has_dropped) PostAllPresences();
  agenda_.NoteOwnCommits(store_.stats().commits);
  return Earlier(Earlier(next, agenda_.review_at()), senders_.link.WakeAt());
}

absl::Status Node::SetMetering(store::Metering metering) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  return senders_.link.SetMetering(metering, transaction);
}

absl::Status Node::Import(BundleImporter& importer, const v1::BundleRecord& record) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  EndAllIfReopened(transaction);
  const auto is_connected = [this](std::string_view child) { return ReceiverOf(child) != nullptr; };
  return importer.Take(record,
                       {transaction, config_, environment_, *sink_, children_, is_connected});
}

bool Node::BeginSweepIfDue() {
  if (mender_.TakeNews()) agenda_.RequestSweep();
  for (const StreamId id : agenda_.due()) {
    const auto it = sessions_.find(id);
    if (it == sessions_.end()) continue;
    Session& session = it->second;
    if (session.ended() || (session.receiver() && session.receiver()->AwaitsAdmission())) {
      agenda_.RequestSweep();
    }
  }
  if (!agenda_.BeginSweepIfDue(environment_.Now())) return false;
  for (auto& [id, session] : sessions_) {
    agenda_.Add(id);
    if (session.receiver()) session.receiver()->MarkAllDue();
  }
  return true;
}

std::vector<Session*> Node::DueSessions(Role role) {
  std::vector<Session*> due;
  for (const StreamId id : agenda_.due()) {
    const auto it = sessions_.find(id);
    if (it == sessions_.end() || it->second.ended()) continue;
    Session& session = it->second;
    if (role == Role::kSender ? session.sender() != nullptr : session.receiver() != nullptr) {
      due.push_back(&session);
    }
  }
  return due;
}

bool Node::HasDueLender() const {
  return std::ranges::any_of(agenda_.due(), [&](StreamId id) {
    const auto it = sessions_.find(id);
    return it != sessions_.end() && it->second.lender() != nullptr;
  });
}

absl::Status Node::InParallel(std::span<Session* const> sessions, store::WriteTxn& transaction,
                              absl::FunctionRef<absl::Status(Session&)> work) {
  std::vector<absl::Status> results(sessions.size());
  transaction.parallel_for()(sessions.size(), [&](size_t i) { results[i] = work(*sessions[i]); });
  for (const absl::Status& result : results) GAPLESS_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status Node::WorkAndCommit(bool is_sweep, store::WriteTxn& transaction) {
  std::vector<Session*> busy = DueSessions(Role::kReceiver);
  std::erase_if(busy, [](const Session* session) { return !session->receiver()->is_busy(); });
  GAPLESS_RETURN_IF_ERROR(
      InParallel(busy, transaction, [](Session& session) { return session.receiver()->Work(); }));
  GAPLESS_RETURN_IF_ERROR(sink_->Flush());
  if (is_sweep) {
    agenda_.ReviewBy(AdmitOffers(sessions_, config_, transaction, children_, environment_.Now()));
    for (auto& [id, session] : sessions_) {
      if (!session.ended()) session.decisions().Apply(session, transaction, confirmed_deletions_);
    }
    mender_.ReviewAll(transaction);
  } else if (config_.has_siblings) {
    for (const Session* session : DueSessions(Role::kReceiver)) {
      for (const ChildOffer* offer : session->receiver()->DueOffers())
        mender_.Review(offer->child(), transaction);
    }
  }
  return transaction.Commit();
}

void Node::FailSessions(std::span<StreamEvent> unhandled, const absl::Status& fault) {
  for (StreamEvent& event : unhandled) {
    if (auto* opened = std::get_if<StreamOpened>(&event.what)) {
      sessions_.try_emplace(event.stream, environment_, config_, event.stream, std::move(*opened));
    }
  }
  EndAll({DisconnectReason::kStore, MessageOf(fault)});
}

void Node::EndAll(const Disconnect& why) {
  for (auto& [id, session] : sessions_) {
    session.End(why);
    agenda_.Add(id);
  }
  DropEnded();
  board_.SetAll({});
}

void Node::EndAllIfReopened(const store::ReadView& view) {
  if (!store_events_->Take(store::Event::kReloaded)) return;
  EndAll({DisconnectReason::kStore, "the store was reopened"});
  LoadContacts(view);
}

absl::Status Node::RemoveDeparted() {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  EndAllIfReopened(transaction);
  std::set<std::string> departed;
  for (const auto& [name, child_store] : transaction.children()) {
    if (IsSpent(child_store) || IsLetGo(child_store, config_.shard)) departed.insert(name);
  }
  if (departed.empty()) return absl::OkStatus();
  for (const auto& [child, offer] : ReceivedChildren()) departed.erase(std::string(child));
  while (departed.size() > kMaxRemovalsPerCommit) departed.erase(departed.begin());

  for (const std::string& child : departed) {
    for (auto& [id, session] : sessions_) {
      if (session.sender()) session.sender()->Withdraw(child);
    }
    transaction.Remove(*transaction.Find(child));
  }
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  for (const std::string& child : departed) {
    environment_.Report({.message = config_.shard.Owns(child)
                                        ? "an ephemeral child has no data left, so it is forgotten"
                                        : "no trace is left of another shard's child",
                         .address = children_[child].address,
                         .child = child});
    children_.erase(child);
  }
  std::erase_if(senders_.counters,
                [&](const auto& entry) { return departed.contains(entry.first.second); });
  return absl::OkStatus();
}

// It also takes off the agenda what has no work left. A sender stays, for the receivers' news.
bool Node::DropEnded() {
  const size_t count = sessions_.size();
  for (const StreamId id : std::vector(agenda_.due().begin(), agenda_.due().end())) {
    const auto it = sessions_.find(id);
    const Session* session = it == sessions_.end() ? nullptr : &it->second;
    if (session != nullptr && session->ended()) {
      const bool compression_failed = session->compressor_failed() ||
                                      session->ended()->reason == DisconnectReason::kCompression;
      if (compression_failed && uncompressed_.size() < kMaxUncompressedPeers) {
        uncompressed_.insert(session->route());
      }
      mender_.Remove(*session);
      sessions_.erase(it);
      session = nullptr;
      agenda_.RequestSweep();
    }
    const bool has_work =
        session != nullptr && (session->sender() != nullptr || session->lender() != nullptr ||
                               (session->receiver() && session->receiver()->has_due()));
    if (!has_work) agenda_.Remove(id);
  }
  return sessions_.size() < count;
}

std::optional<Instant> Node::AdmitWaitingParents() {
  std::optional<Instant> next;
  for (auto& [id, session] : sessions_) {
    if (!session.parent_contest().has_begun() || session.ended()) continue;
    next = Earlier(next, AdmitParent(session, sessions_, config_, environment_, senders_));
  }
  return next;
}

std::pair<const Session*, const ChildReceiver*> Node::FindReceiver(std::string_view child) const {
  for (const auto& [id, session] : sessions_) {
    if (session.receiver() == nullptr) continue;
    for (const auto& [channel, offer] : session.receiver()->offers()) {
      if (offer.state() == OfferState::kAccepted && offer.child() == child) {
        return {&session, offer.receiver()};
      }
    }
  }
  return {};
}

absl::StatusOr<StreamId> Node::DigestStreamOf(std::string_view child) const {
  const Session* session = FindReceiver(child).first;
  if (session == nullptr) return absl::UnavailableError(Quoted(child) + " is not connected");
  if (!session->peer().can_digest) {
    return absl::FailedPreconditionError("the source of " + Quoted(child) +
                                         " cannot hash its data");
  }
  return session->id();
}

absl::StatusOr<size_t> Node::SendDigest(StreamId stream, Message message) {
  const auto it = sessions_.find(stream);
  if (it == sessions_.end()) return absl::UnavailableError("the connection has ended");
  return it->second.Send(std::move(message));
}

v1::Allowance Node::ShareOfBudget(size_t children, size_t of_all) const {
  const auto share = [&](size_t total) -> size_t {
    return total == 0 ? 0 : std::max<size_t>(total / std::max<size_t>(of_all, 1) * children, 1);
  };
  v1::Allowance allowance;
  allowance.set_backfill_bytes_in_flight(share(config_.backfill_bytes_in_flight));
  allowance.set_backfill_bytes_per_second(share(config_.backfill_bytes_per_second));
  return allowance;
}

std::optional<Instant> Node::SendRequests(store::WriteTxn& transaction) {
  const std::vector<Session*> receiving = DueSessions(Role::kReceiver);
  size_t catching_up = 0;
  for (const Session* session : receiving) catching_up += session->receiver()->CountCatchingUp();
  const std::optional<Instant> next = mender_.Pump(
      transaction, ShareOfBudget(1, catching_up + std::max<size_t>(mender_.CountBusy(), 1)));
  catching_up += mender_.CountBusy();
  transaction.parallel_for()(receiving.size(), [&](size_t i) {
    Receiver& receiver = *receiving[i]->receiver();
    const absl::Status status =
        receiver.SendFeedback(ShareOfBudget(receiver.CountCatchingUp(), catching_up));
    if (!status.ok()) receiving[i]->End({DisconnectReason::kStore, MessageOf(status)});
  });
  const bool is_busy = std::ranges::any_of(
      receiving, [](const Session* session) { return session->receiver()->is_busy(); });
  return is_busy ? std::optional(environment_.Now()) : next;
}

void Node::TellDecisions(const store::ReadView& view) {
  const bool has_any = std::ranges::any_of(
      view.children(), [](const auto& child) { return !child.second.state().decisions.empty(); });
  for (auto& [id, session] : sessions_) {
    if (!session.ended() && (has_any || session.decisions().has_heard()))
      session.decisions().Tell(session, view);
  }
}

void Node::PumpLenders(std::span<const Source> changed, bool is_all, store::WriteTxn& transaction) {
  std::vector<const store::ChildStore*> children;
  for (const StreamId id : agenda_.due()) {
    const auto it = sessions_.find(id);
    if (it == sessions_.end() || it->second.ended() || it->second.lender() == nullptr) continue;
    if (children.empty())
      std::ranges::transform(changed, std::back_inserter(children), &Source::child);
    if (const absl::Status status = it->second.lender()->Pump(transaction, children, is_all);
        !status.ok()) {
      transaction.NoteReadFailure(status);
      it->second.End({DisconnectReason::kStore, MessageOf(status)});
    }
  }
}

std::optional<Instant> Node::PumpSenders(std::span<const Source> changed,
                                         store::WriteTxn& transaction) {
  std::optional<Instant> next;
  for (Session* session : DueSessions(Role::kSender)) {
    if (const absl::Status status = session->sender()->Pump(transaction, changed); !status.ok()) {
      transaction.NoteReadFailure(status);
      session->End({DisconnectReason::kStore, MessageOf(status)});
    } else {
      next = Earlier(next, session->sender()->WakeAt());
    }
  }
  return next;
}

}  // namespace gapless::replication
