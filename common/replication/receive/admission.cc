#include "common/replication/receive/admission.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/receive/duplicates.h"

namespace gapless {
namespace {

// An operator's Resync, or the end of another stream, may have lifted a refusal.
constexpr Millis kReviewInterval = std::chrono::seconds(1);
// A change of route fetches everything again, so it must not follow a mere restart of the child.
constexpr Millis kPatienceWithAbsence = std::chrono::seconds(10);

struct Holder {
  Stream* stream = nullptr;
  ChildOffer* offer = nullptr;
};

// By child.
using Holders = absl::flat_hash_map<std::string_view, Holder>;

std::string CloneRefusal(ChildOffer& offer, const Stream& clone, std::string_view first_address) {
  offer.is_clone = true;
  return absl::StrCat("duplicate name: the child at ", clone.session.address(), " calls itself ",
                      Quoted(offer.child), ", as does the one at ",
                      first_address.empty() ? "another address" : ToAbsl(first_address),
                      ". Restart one of them with another --name; if it is meant to take the "
                      "other's place, stop that and call Resync");
}

// Whether a second offer of a name is only a second way to the same child.
v1::Decline::Cause CauseOfWaiting(const Stream& stream, const ChildOffer& offer, Holder holder) {
  if (stream.session.peer().run_id() == holder.stream->session.peer().run_id()) {
    return v1::Decline::CAUSE_OTHER_STREAM;
  }
  const std::vector<StoreId>& path = holder.offer->path;
  const bool is_passed_on = offer.path.size() > 1 || path.size() > 1;
  return is_passed_on && offer.path.front() == path.front() ? v1::Decline::CAUSE_OTHER_SENDER
                                                            : v1::Decline::CAUSE_UNSPECIFIED;
}

// Such an offer brings no new samples. Go on reading it if the child last came from that sender,
// but never switch to it: that would fetch everything again, or go back to a store since wiped.
bool IsStale(const Upstream& upstream, const Stream& stream, const ChildOffer& offer) {
  if (upstream.path.empty()) return false;
  const bool is_other_sender = upstream.path.back() != offer.path.back();
  if (offer.is_leftover) {
    return is_other_sender || IsDuplicate(upstream, offer.path, stream.session.peer().runs);
  }
  return offer.presence.away && offer.path.size() > 1 && is_other_sender &&
         upstream.path.front() != offer.path.front();
}

class Admission {
 public:
  Admission(Streams& streams, WriteTxn& transaction, CountersByChild& all_counters, Instant now)
      : streams_(streams), transaction_(transaction), all_counters_(all_counters), now_(now) {}

  void Review(Stream& stream, ChildOffer& offer) {
    offer.is_clone = false;
    if (DeclineByShard(stream, offer)) return;
    std::string refusal = StandingRefusal(stream, offer);
    v1::Decline::Cause cause = v1::Decline::CAUSE_UNSPECIFIED;
    if (const auto holder = FindHolder(offer.child); holder && refusal.empty()) {
      const auto verdict = Challenge(stream, offer, *holder);
      if (!verdict) return;
      refusal = *verdict;
      cause = CauseOfWaiting(stream, offer, *holder);
    }
    if (refusal.empty()) {
      stream.receiver->Accept(offer, transaction_.FindOrAdd(offer.child),
                              all_counters_[offer.child]);
      holders()[offer.child] = {&stream, &offer};
    } else {
      stream.receiver->Refuse(offer, std::move(refusal), now_ + kReviewInterval, cause);
    }
  }

 private:
  bool DeclineByShard(Stream& stream, ChildOffer& offer) const {
    if (const Shard& shard = stream.session.config().shard; !shard.Owns(offer.child)) {
      stream.receiver->Refuse(offer, "it belongs to another shard than " + shard.ToString(),
                              Instant::max(), v1::Decline::CAUSE_OTHER_SHARD);
      return true;
    }
    const ChildStore* child = transaction_.Find(offer.child);
    if (child == nullptr || !IsStale(UpstreamOf(*child), stream, offer)) return false;
    MakeWay(stream, offer);
    return true;
  }

  void MakeWay(Stream& stream, ChildOffer& offer) const {
    stream.receiver->Refuse(offer, "it comes from another sender", now_ + kReviewInterval,
                            v1::Decline::CAUSE_OTHER_SENDER);
  }

  std::string StandingRefusal(const Stream& stream, ChildOffer& offer) const {
    if (!stream.session.MayCarry(offer.child)) {
      return absl::StrCat(
          "the credential is bound to the child ", Quoted(stream.session.only_child()),
          " and cannot supply ", Quoted(offer.child),
          ": change its child= in the parent's --token-file, or the child's --name");
    }
    const StoreId own_id = transaction_.store_state().store_id;
    if (std::ranges::count(offer.path, own_id) > 0) {
      const auto hex = [](std::string* out, StoreId id) {
        absl::StrAppendFormat(out, "%016x", Raw(id));
      };
      return absl::StrFormat("cycle: %s would come back here by the stores %s -> %016x",
                             Quoted(offer.child), absl::StrJoin(offer.path, " -> ", hex),
                             Raw(own_id));
    }
    if (!transaction_.writable().ok()) {
      return "the parent cannot write: " + MessageOf(transaction_.writable());
    }
    const ChildStore* child = transaction_.Find(offer.child);
    if (child == nullptr) {
      const size_t limit = stream.session.config().max_children;
      if (transaction_.children().size() < limit) return {};
      return absl::StrCat("the parent has reached its limit of ", limit, " children");
    }
    if (!child->state().upstream) {
      return Quoted(offer.child) + " was collected into the parent's own data directory";
    }
    const Upstream& upstream = UpstreamOf(*child);
    if (upstream.forgotten) return Quoted(offer.child) + " was forgotten; Resync takes it back";
    if (IsDuplicate(upstream, offer.path, stream.session.peer().runs)) {
      return CloneRefusal(offer, stream, all_counters_[offer.child].address);
    }
    return {};
  }

  // Made when first needed, since most steps have no offer to review.
  Holders& holders() {
    if (holders_) return *holders_;
    Holders& found = holders_.emplace();
    for (auto& [id, stream] : streams_) {
      if (stream.ended || !stream.receiver) continue;
      for (auto& [channel, offer] : stream.receiver->offers()) {
        if (offer.receiver) found[offer.child] = {&stream, &offer};
      }
    }
    return found;
  }

  std::optional<Holder> FindHolder(std::string_view child) {
    const auto it = holders().find(child);
    if (it == holders().end() || it->second.stream->ended || !it->second.offer->receiver) {
      return std::nullopt;
    }
    return it->second;
  }

  // Whether `other` can bring new samples of the child, and `holder` cannot.
  bool IsOutdone(const ChildOffer& holder, const ChildOffer& other) const {
    if (other.is_leftover) return false;
    if (holder.is_leftover) return true;
    // A parent in between may keep more of the past than the child does.
    if (!holder.presence.away || other.presence.away || holder.receiver->is_catching_up())
      return false;
    return now_ >= std::max(holder.presence_changed, other.presence_changed) + kPatienceWithAbsence;
  }

  // The refusal, which is empty when the holder has made way. Nothing while it is being probed.
  std::optional<std::string> Challenge(Stream& stream, ChildOffer& offer, Holder holder) {
    Stream& old = *holder.stream;
    if (offer.is_leftover && old.session.peer().run_id() != stream.session.peer().run_id() &&
        !holder.offer->is_leftover) {
      MakeWay(stream, offer);
      return std::nullopt;
    }
    if (IsOutdone(*holder.offer, offer)) {
      MakeWay(old, *holder.offer);
      return "";
    }
    if (old.session.peer().run_id() != stream.session.peer().run_id() ||
        !old.session.GoesTheWayOf(stream.session)) {
      // What stands by is reviewed again and again, and needs no probe while the holder is heard.
      if (offer.cause != v1::Decline::CAUSE_UNSPECIFIED &&
          offer.cause == CauseOfWaiting(stream, offer, holder) &&
          now_ < old.last_heard + kProbeTimeout) {
        return offer.refusal;
      }
      if (!offer.contest || offer.contest->holder() != old.session.id()) {
        offer.contest.emplace(old, stream);
      }
      const NameContest::Outcome outcome = offer.contest->Review(old, stream);
      if (outcome == NameContest::Outcome::kOpen) return std::nullopt;
      if (outcome == NameContest::Outcome::kBothLive) return RefuseSecond(stream, offer, holder);
    }
    old.End({DisconnectReason::kReplaced,
             "a newer stream from " + stream.session.address() + " replaces it"});
    return "";
  }

  static std::string RefuseSecond(const Stream& stream, ChildOffer& offer, Holder holder) {
    const std::string& first_address = holder.stream->session.address();
    // A parent that passes the child on, or another address of the same run, waits its turn.
    if (offer.path.size() > 1 || holder.offer->path.size() > 1 ||
        stream.session.peer().run_id() == holder.stream->session.peer().run_id()) {
      return Quoted(offer.child) + " already comes from " + first_address;
    }
    // Otherwise the clone would take over whenever the first child's link drops.
    NoteClone(holder.offer->receiver->child(), stream.session.peer().run_id());
    return CloneRefusal(offer, stream, first_address);
  }

  Streams& streams_;
  WriteTxn& transaction_;
  CountersByChild& all_counters_;
  const Instant now_;
  std::optional<Holders> holders_;
};

}  // namespace

std::optional<Instant> AdmitOffers(Streams& streams, WriteTxn& transaction,
                                   CountersByChild& all_counters, Instant now) {
  Admission admission(streams, transaction, all_counters, now);
  std::optional<Instant> next;
  for (auto& [id, stream] : streams) {
    if (!stream.receiver) continue;
    for (auto& [channel, offer] : stream.receiver->offers()) {
      if (stream.ended) break;
      if (offer.receiver && !offer.receiver->is_void()) continue;
      offer.receiver.reset();
      if (offer.review_at <= now) admission.Review(stream, offer);
      if (offer.receiver || offer.review_at == Instant::max()) continue;
      next = Earlier(next,
                     offer.review_at > now ? offer.review_at : now + NameContest::kReviewInterval);
    }
  }
  return next;
}

}  // namespace gapless
