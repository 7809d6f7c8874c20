#include "common/replication/receive/admission.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/receive/duplicates.h"
#include "common/replication/receive/receiver.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// A change of route fetches everything again, so it must not follow a mere restart of the child.
constexpr Millis kPatienceWithAbsence = std::chrono::seconds(10);

// An offer, with the session that it came by.
struct Claim {
  Session* session = nullptr;
  ChildOffer* offer = nullptr;
};

// The accepted offer of each child.
using Holders = absl::flat_hash_map<std::string_view, Claim>;

bool IsSameRun(Claim a, Claim b) {
  return a.session->peer().run_id() == b.session->peer().run_id();
}

bool EitherComesByAParent(Claim a, Claim b) {
  return a.offer->path().size() > 1 || b.offer->path().size() > 1;
}

OfferVerdict ComesFromAnotherSender() {
  return {OfferState::kOtherSender, "it comes from another sender"};
}

OfferVerdict DuplicateName(const std::string& child, const std::string& address,
                           std::string_view first_address) {
  return {OfferState::kDuplicate,
          absl::StrCat("duplicate name: the child at ", address, " calls itself ", Quoted(child),
                       ", as does the one at ",
                       first_address.empty() ? "another address" : ToAbsl(first_address),
                       ". Restart one of them with another --name; if it is meant to take the "
                       "other's place, stop that and call Resync")};
}

// The state in which `claim` stands by, if it is only a second route to the holder's child.
std::optional<OfferState> StandbyState(Claim claim, Claim holder) {
  if (IsSameRun(claim, holder)) return OfferState::kOtherStream;
  const bool is_same_origin = claim.offer->path().front() == holder.offer->path().front();
  if (is_same_origin && EitherComesByAParent(claim, holder)) return OfferState::kOtherSender;
  return std::nullopt;
}

// Some senders get no new samples of a child: a shard that no longer owns it, or a parent in
// between that knows the child by another store, which is away. Keep reading from such a sender if
// the child last came from there, but never switch to it. That would fetch everything again, or go
// back to a store that has since been wiped.
bool IsStale(const store::Upstream& upstream, Claim claim) {
  if (upstream.path.empty()) return false;
  const std::vector<StoreId>& path = claim.offer->path();
  const bool is_other_sender = upstream.path.back() != path.back();
  if (claim.offer->is_leftover()) {
    return is_other_sender || IsDuplicate(upstream, path, claim.session->peer().runs);
  }
  return claim.offer->presence().away && path.size() > 1 && is_other_sender &&
         upstream.path.front() != path.front();
}

class Admission {
 public:
  Admission(Sessions& sessions, const ReplicationConfig& config, store::WriteTxn& transaction,
            CountersByChild& all_counters, Instant now)
      : sessions_(sessions),
        config_(config),
        transaction_(transaction),
        all_counters_(all_counters),
        now_(now) {}

  void Review(Claim claim) {
    ChildOffer& offer = *claim.offer;
    OfferVerdict verdict = JudgeAlone(claim);
    if (verdict.state == OfferState::kAccepted) {
      if (const auto holder = FindHolder(offer.child())) verdict = Challenge(claim, *holder);
    }
    if (verdict.state == OfferState::kAccepted) {
      offer.Accept(transaction_.FindOrAdd(offer.child()), all_counters_[offer.child()]);
      holders()[offer.child()] = claim;
    } else if (verdict.state != OfferState::kUndecided) {
      offer.Decline(std::move(verdict), now_);
    }
  }

 private:
  // The verdict if no other session held the name.
  OfferVerdict JudgeAlone(Claim claim) const {
    const Session& session = *claim.session;
    const std::string& name = claim.offer->child();
    const store::ChildStore* child = transaction_.Find(name);
    if (config_.shard.Owns(name) && child != nullptr && IsStale(UpstreamOf(*child), claim)) {
      return ComesFromAnotherSender();
    }
    const auto known = all_counters_.find(name);
    return JudgeSupplier(
        {name, claim.offer->path(), session.peer().runs, session.address(), session.only_child()},
        config_, transaction_, known == all_counters_.end() ? "" : known->second.address);
  }

  // Made when first needed, since most steps have no offer to review.
  Holders& holders() {
    if (holders_) return *holders_;
    Holders& found = holders_.emplace();
    for (auto& [id, session] : sessions_) {
      if (session.ended() || session.receiver() == nullptr) continue;
      for (auto& [channel, offer] : session.receiver()->offers()) {
        if (offer.state() == OfferState::kAccepted) found[offer.child()] = {&session, &offer};
      }
    }
    return found;
  }

  std::optional<Claim> FindHolder(std::string_view child) {
    const auto it = holders().find(child);
    if (it == holders().end() || it->second.session->ended() ||
        it->second.offer->state() != OfferState::kAccepted) {
      return std::nullopt;
    }
    return it->second;
  }

  // Whether `other` can bring new samples of the child, and `holder` cannot.
  bool IsOutdone(const ChildOffer& holder, const ChildOffer& other) const {
    if (other.is_leftover()) return false;
    if (holder.is_leftover()) return true;
    // A parent in between may keep more of the past than the child does, so let it finish.
    if (!holder.presence().away || other.presence().away || holder.receiver()->is_catching_up()) {
      return false;
    }
    return now_ >=
           std::max(holder.presence_changed(), other.presence_changed()) + kPatienceWithAbsence;
  }

  // If `claim` wins, the holder has been declined or its session ended.
  OfferVerdict Challenge(Claim claim, Claim holder) {
    ChildOffer& offer = *claim.offer;
    if (offer.is_leftover() && !IsSameRun(claim, holder) && !holder.offer->is_leftover()) {
      return ComesFromAnotherSender();
    }
    if (IsOutdone(*holder.offer, offer)) {
      holder.offer->Decline(ComesFromAnotherSender(), now_);
      return {OfferState::kAccepted};
    }
    const bool is_reconnect =
        IsSameRun(claim, holder) && holder.session->HasSameRoute(*claim.session);
    if (!is_reconnect) {
      // A standby is reviewed every second, and needs no new probe while the holder is heard.
      if (offer.state() == StandbyState(claim, holder) &&
          now_ < holder.session->hear_by() + kProbeTimeout - kShortestPromise) {
        return offer.verdict();
      }
      const NameContest::Outcome outcome = offer.Contest(*holder.session, now_);
      if (outcome == NameContest::Outcome::kOpen) return {OfferState::kUndecided};
      if (outcome == NameContest::Outcome::kBothLive) return DeclineSecond(claim, holder);
    }
    holder.session->End({DisconnectReason::kReplaced,
                         "a newer stream from " + claim.session->address() + " replaces it"});
    return {OfferState::kAccepted};
  }

  static OfferVerdict DeclineSecond(Claim claim, Claim holder) {
    const std::string& first_address = holder.session->address();
    // A parent that passes the child on, or another address of the same run, may take over later.
    if (EitherComesByAParent(claim, holder) || IsSameRun(claim, holder)) {
      return {StandbyState(claim, holder).value_or(OfferState::kRefused),
              Quoted(claim.offer->child()) + " already comes from " + first_address};
    }
    // The clone is remembered, or it would take over whenever the first child's connection drops.
    NoteClone(holder.offer->receiver()->child(), claim.session->peer().run_id());
    return DuplicateName(claim.offer->child(), claim.session->address(), first_address);
  }

  Sessions& sessions_;
  const ReplicationConfig& config_;
  store::WriteTxn& transaction_;
  CountersByChild& all_counters_;
  const Instant now_;
  std::optional<Holders> holders_;
};

}  // namespace

OfferVerdict JudgeSupplier(const Supplier& supplier, const ReplicationConfig& config,
                           const store::ReadView& view, std::string_view known_address) {
  const auto refuse = [](std::string why) {
    return OfferVerdict{OfferState::kRefused, std::move(why)};
  };
  const auto& [name, path, runs, address, only_child] = supplier;
  if (!config.shard.Owns(name)) {
    return {OfferState::kOtherShard, "it belongs to another shard than " + config.shard.ToString()};
  }
  if (!only_child.empty() && only_child != name) {
    return refuse(absl::StrCat("the supplier is bound to the child ", Quoted(only_child),
                               " and cannot supply ", Quoted(name),
                               ": change the child's --name, or else the parent's child= in "
                               "--token-file or its name for the address"));
  }
  const StoreId own_id = view.store_state().store_id;
  if (std::ranges::count(path, own_id) > 0) {
    const auto hex = [](std::string* out, StoreId id) {
      absl::StrAppendFormat(out, "%016x", Raw(id));
    };
    return refuse(absl::StrFormat("cycle: %s would come back here by the stores %s -> %016x",
                                  Quoted(name), absl::StrJoin(path, " -> ", hex), Raw(own_id)));
  }
  if (!view.writable().ok())
    return refuse("the parent cannot write: " + MessageOf(view.writable()));
  const store::ChildStore* child = view.Find(name);
  if (child == nullptr) {
    if (view.children().size() < config.max_children) return {OfferState::kAccepted};
    return refuse(
        absl::StrCat("the parent has reached its limit of ", config.max_children, " children"));
  }
  if (!child->state().upstream) {
    return refuse(Quoted(name) + " was collected into the parent's own data directory");
  }
  const store::Upstream& upstream = UpstreamOf(*child);
  if (upstream.forgotten) return refuse(Quoted(name) + " was forgotten; Resync takes it back");
  if (IsDuplicate(upstream, path, runs)) return DuplicateName(name, address, known_address);
  return {OfferState::kAccepted};
}

std::optional<Instant> AdmitOffers(Sessions& sessions, const ReplicationConfig& config,
                                   store::WriteTxn& transaction, CountersByChild& all_counters,
                                   Instant now) {
  Admission admission(sessions, config, transaction, all_counters, now);
  std::optional<Instant> next;
  for (auto& [id, session] : sessions) {
    if (session.receiver() == nullptr) continue;
    for (auto& [channel, offer] : session.receiver()->offers()) {
      if (session.ended()) break;
      offer.ReopenIfVoid();
      if (const auto due = offer.ReviewAt(); due && *due <= now) {
        admission.Review({&session, &offer});
      }
      // An offer that is still due after its review is in a contest.
      if (const auto due = offer.ReviewAt()) {
        next = Earlier(next, *due > now ? *due : now + NameContest::kReviewInterval);
      }
    }
  }
  return next;
}

}  // namespace gapless::replication
