#include "common/replication/admission.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/model/status.h"
#include "common/model/text.h"
#include "common/replication/duplicates.h"

namespace gapless {
namespace {

// An operator's Resync, or the end of another stream, may have lifted a refusal.
constexpr Millis kReviewInterval = std::chrono::seconds(1);
// A change of route fetches everything again, so it must not follow a mere restart of the child.
constexpr Millis kPatienceWithAbsence = std::chrono::seconds(10);

struct Holder {
  Stream* stream = nullptr;
  Offered* offered = nullptr;
};

// By child.
using Holders = absl::flat_hash_map<std::string_view, Holder>;

std::string CloneRefusal(Offered& offered, const Stream& clone, std::string_view first_address) {
  offered.is_clone = true;
  return absl::StrCat("duplicate name: the child at ", clone.link.address(), " calls itself ",
                      Quoted(offered.child), ", as does the one at ",
                      first_address.empty() ? "another address" : ToAbsl(first_address),
                      ". Restart one of them with another --name; if it is meant to take the "
                      "other's place, stop that and call Resync");
}

// Whether a second offer of a name is only a second way to the same child.
v1::Decline::Cause CauseOfWaiting(const Stream& stream, const Offered& offered, Holder holder) {
  if (stream.link.peer().run_id() == holder.stream->link.peer().run_id()) {
    return v1::Decline::CAUSE_OTHER_STREAM;
  }
  const std::vector<StoreId>& path = holder.offered->path;
  const bool is_passed_on = offered.path.size() > 1 || path.size() > 1;
  return is_passed_on && offered.path.front() == path.front() ? v1::Decline::CAUSE_OTHER_SENDER
                                                              : v1::Decline::CAUSE_UNSPECIFIED;
}

// Such an offer brings no new samples. Go on reading it if the child last came from that sender,
// but never switch to it: that would fetch everything again, or go back to a store since wiped.
bool IsStale(const Upstream& upstream, const Stream& stream, const Offered& offered) {
  if (upstream.path.empty()) return false;
  const bool is_other_sender = upstream.path.back() != offered.path.back();
  if (offered.is_leftover) {
    return is_other_sender || IsDuplicate(upstream, offered.path, stream.link.peer().runs);
  }
  return offered.presence.away && offered.path.size() > 1 && is_other_sender &&
         upstream.path.front() != offered.path.front();
}

class Admission {
 public:
  Admission(Streams& streams, Transaction& transaction, ChildTallies& tallies, Instant now)
      : streams_(streams), transaction_(transaction), tallies_(tallies), now_(now) {}

  void Review(Stream& stream, Offered& offered) {
    offered.is_clone = false;
    if (DeclineByShard(stream, offered)) return;
    std::string refusal = StandingRefusal(stream, offered);
    v1::Decline::Cause cause = v1::Decline::CAUSE_UNSPECIFIED;
    if (const auto holder = FindHolder(offered.child); holder && refusal.empty()) {
      const auto verdict = Challenge(stream, offered, *holder);
      if (!verdict) return;
      refusal = *verdict;
      cause = CauseOfWaiting(stream, offered, *holder);
    }
    if (refusal.empty()) {
      stream.receiver->Accept(offered, transaction_.FindOrAdd(offered.child),
                              tallies_[offered.child]);
      holders()[offered.child] = {&stream, &offered};
    } else {
      stream.receiver->Refuse(offered, std::move(refusal), now_ + kReviewInterval, cause);
    }
  }

 private:
  bool DeclineByShard(Stream& stream, Offered& offered) const {
    if (const Shard& shard = stream.link.config().shard; !shard.Owns(offered.child)) {
      stream.receiver->Refuse(offered, "it belongs to another shard than " + shard.ToString(),
                              Instant::max(), v1::Decline::CAUSE_OTHER_SHARD);
      return true;
    }
    const Source* source = transaction_.Find(offered.child);
    if (source == nullptr || !IsStale(UpstreamOf(*source), stream, offered)) return false;
    MakeWay(stream, offered);
    return true;
  }

  void MakeWay(Stream& stream, Offered& offered) const {
    stream.receiver->Refuse(offered, "it comes from another sender", now_ + kReviewInterval,
                            v1::Decline::CAUSE_OTHER_SENDER);
  }

  std::string StandingRefusal(const Stream& stream, Offered& offered) const {
    if (!stream.link.MayCarry(offered.child)) {
      return absl::StrCat(
          "the credential is bound to the child ", Quoted(stream.link.only_child()),
          " and cannot supply ", Quoted(offered.child),
          ": change its child= in the parent's --token-file, or the child's --name");
    }
    const StoreId own_id = transaction_.journal().store_id;
    if (std::ranges::count(offered.path, own_id) > 0) {
      const auto hex = [](std::string* out, StoreId id) {
        absl::StrAppendFormat(out, "%016x", Raw(id));
      };
      return absl::StrFormat("cycle: %s would come back here by the stores %s -> %016x",
                             Quoted(offered.child), absl::StrJoin(offered.path, " -> ", hex),
                             Raw(own_id));
    }
    if (!transaction_.writable().ok()) {
      return "the parent cannot write: " + MessageOf(transaction_.writable());
    }
    const Source* source = transaction_.Find(offered.child);
    if (source == nullptr) {
      const size_t limit = stream.link.config().max_children;
      if (transaction_.sources().size() < limit) return {};
      return absl::StrCat("the parent has reached its limit of ", limit, " children");
    }
    if (!source->state().upstream) {
      return Quoted(offered.child) + " was collected into the parent's own data directory";
    }
    const Upstream& upstream = UpstreamOf(*source);
    if (upstream.forgotten) return Quoted(offered.child) + " was forgotten; Resync takes it back";
    if (IsDuplicate(upstream, offered.path, stream.link.peer().runs)) {
      return CloneRefusal(offered, stream, tallies_[offered.child].address);
    }
    return {};
  }

  // Made when first needed, since most steps have no offer to review.
  Holders& holders() {
    if (holders_) return *holders_;
    Holders& found = holders_.emplace();
    for (auto& [id, stream] : streams_) {
      if (stream.ended || !stream.receiver) continue;
      for (auto& [channel, offered] : stream.receiver->offers()) {
        if (offered.receiver) found[offered.child] = {&stream, &offered};
      }
    }
    return found;
  }

  std::optional<Holder> FindHolder(std::string_view child) {
    const auto it = holders().find(child);
    if (it == holders().end() || it->second.stream->ended || !it->second.offered->receiver) {
      return std::nullopt;
    }
    return it->second;
  }

  // Whether `other` can bring new samples of the child, and `holder` cannot.
  bool IsOutdone(const Offered& holder, const Offered& other) const {
    if (other.is_leftover) return false;
    if (holder.is_leftover) return true;
    // A parent in between may keep more of the past than the child does.
    if (!holder.presence.away || other.presence.away || holder.receiver->is_catching_up())
      return false;
    return now_ >= std::max(holder.presence_changed, other.presence_changed) + kPatienceWithAbsence;
  }

  // The refusal, which is empty when the holder has made way. Nothing while it is being probed.
  std::optional<std::string> Challenge(Stream& stream, Offered& offered, Holder holder) {
    Stream& old = *holder.stream;
    if (offered.is_leftover && old.link.peer().run_id() != stream.link.peer().run_id() &&
        !holder.offered->is_leftover) {
      MakeWay(stream, offered);
      return std::nullopt;
    }
    if (IsOutdone(*holder.offered, offered)) {
      MakeWay(old, *holder.offered);
      return "";
    }
    if (old.link.peer().run_id() != stream.link.peer().run_id() ||
        !old.link.GoesTheWayOf(stream.link)) {
      // What stands by is reviewed again and again, and needs no probe while the holder is heard.
      if (offered.cause != v1::Decline::CAUSE_UNSPECIFIED &&
          offered.cause == CauseOfWaiting(stream, offered, holder) &&
          now_ < old.last_heard + kProbeTimeout) {
        return offered.refusal;
      }
      if (!offered.contest || offered.contest->holder() != old.link.id()) {
        offered.contest.emplace(old, stream);
      }
      const NameContest::Outcome outcome = offered.contest->Review(old, stream);
      if (outcome == NameContest::Outcome::kOpen) return std::nullopt;
      if (outcome == NameContest::Outcome::kBothLive) return RefuseSecond(stream, offered, holder);
    }
    old.End({DisconnectReason::kReplaced,
             "a newer stream from " + stream.link.address() + " replaces it"});
    return "";
  }

  static std::string RefuseSecond(const Stream& stream, Offered& offered, Holder holder) {
    const std::string& first_address = holder.stream->link.address();
    // A parent that passes the child on, or another address of the same run, waits its turn.
    if (offered.path.size() > 1 || holder.offered->path.size() > 1 ||
        stream.link.peer().run_id() == holder.stream->link.peer().run_id()) {
      return Quoted(offered.child) + " already comes from " + first_address;
    }
    // Otherwise the clone would take over whenever the first child's link drops.
    NoteClone(holder.offered->receiver->source(), stream.link.peer().run_id());
    return CloneRefusal(offered, stream, first_address);
  }

  Streams& streams_;
  Transaction& transaction_;
  ChildTallies& tallies_;
  const Instant now_;
  std::optional<Holders> holders_;
};

}  // namespace

std::optional<Instant> AdmitOffers(Streams& streams, Transaction& transaction,
                                   ChildTallies& tallies, Instant now) {
  Admission admission(streams, transaction, tallies, now);
  std::optional<Instant> next;
  for (auto& [id, stream] : streams) {
    if (!stream.receiver) continue;
    for (auto& [channel, offered] : stream.receiver->offers()) {
      if (stream.ended) break;
      if (offered.receiver && !offered.receiver->is_void()) continue;
      offered.receiver.reset();
      if (offered.review_at <= now) admission.Review(stream, offered);
      if (offered.receiver || offered.review_at == Instant::max()) continue;
      next = Earlier(
          next, offered.review_at > now ? offered.review_at : now + NameContest::kReviewInterval);
    }
  }
  return next;
}

}  // namespace gapless
