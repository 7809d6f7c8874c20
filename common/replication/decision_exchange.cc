#include "common/replication/decision_exchange.h"

#include "common/base/status.h"
#include "common/model/series_name.h"
#include "common/replication/receive/receiver.h"
#include "common/replication/send/sender.h"
#include "common/replication/session.h"
#include "common/replication/upstream.h"
#include "common/store/format/shared_records.h"

namespace gapless::replication {
namespace {

constexpr size_t kMaxTalks = 100'000;

// The children of which this side has the peer's word, or has given its own. A machine that is
// refused under a child's name has no say in it.
std::vector<std::string_view> SharedChildren(const Session& session, const store::ReadView& view) {
  if (session.sender()) return session.sender()->OfferedChildren();
  std::vector<std::string_view> names;
  if (session.receiver()) {
    for (const auto& [channel, offer] : session.receiver()->offers()) {
      if (!offer.is_refused() && offer.state() != OfferState::kUndecided)
        names.push_back(offer.child());
    }
  } else if (session.is_sibling() && !session.peer().runs.empty()) {
    for (const auto& [name, child] : view.children()) names.push_back(name);
  }
  return names;
}

// A receiver warns of nothing after what it has heard of a retired child. So the retirement must
// not overtake the announcements. A deletion never waits.
bool MustWait(const Session& session, const store::ChildStore& child) {
  const Sender* sender = session.sender();
  if (sender == nullptr || !IsRetired(child) || !child.state().decisions.deletions.empty())
    return false;
  const ChildSender* subscription = sender->SubscriptionTo(child.name());
  return subscription == nullptr ? sender->AwaitsAnswer(child.name())
                                 : !subscription->HasTold(child.last_change());
}

}  // namespace

absl::Status DecisionExchange::Handle(const Session& session, const v1::Decisions& message) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(message.child()));
  if (talks_.size() >= kMaxTalks)
    return absl::InvalidArgumentError("decisions about too many children");
  if (!session.MayCarry(message.child())) return absl::OkStatus();
  Talk& talk = talks_[message.child()];
  talk.heard = {message.deletions_hash(),
                {ClampedTime(message.retirement_decided()), message.is_retired()}};
  Decisions& unapplied = talk.unapplied ? *talk.unapplied : talk.unapplied.emplace();
  unapplied.retirement = talk.heard->retirement;
  if (message.deletions().empty()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(unapplied.deletions, store::DecodeDeletions(message.deletions()));
  return absl::OkStatus();
}

void DecisionExchange::Apply(const Session& session, store::WriteTxn& transaction,
                             ConfirmedDeletions& confirmed) {
  if (talks_.empty() || !transaction.writable().ok()) return;
  for (const std::string_view name : SharedChildren(session, transaction)) {
    const auto talk = talks_.find(name);
    store::ChildStore* child = transaction.Find(name);
    if (talk == talks_.end() || !talk->second.unapplied || child == nullptr) continue;
    Decisions theirs = *std::exchange(talk->second.unapplied, std::nullopt);
    confirmed[{session.peer().name, child->name()}] = talk->second.heard.value().deletions;
    const Decisions& own = child->state().decisions;
    std::erase_if(theirs.deletions, [&](const Deletion& deletion) {
      return std::ranges::count(own.deletions, deletion.id(), &Deletion::id) > 0;
    });
    if (!theirs.deletions.empty() && !session.MayDelete(name)) {
      if (!std::exchange(talk->second.has_refused, true)) {
        session.Report({.is_fault = true,
                        .message = "a peer passes on a deletion, and lacks the right delete",
                        .child = name});
      }
      // They are kept, since the peer may be given the right and will not send them again.
      talk->second.unapplied.emplace().deletions.swap(theirs.deletions);
    }
    if (!theirs.deletions.empty()) {
      session.Report({.message = "a peer passes on a deletion", .child = name});
    }
    child->Decide(theirs);
  }
}

bool DecisionExchange::SharesRetirement(const store::ChildStore& child) const {
  const auto talk = talks_.find(child.name());
  if (talk == talks_.end()) return false;
  const std::optional<Version>& heard = talk->second.heard;
  return heard && heard->retirement == child.state().decisions.retirement;
}

void DecisionExchange::Tell(Session& session, const store::ReadView& view) {
  for (const std::string_view name : SharedChildren(session, view)) {
    const store::ChildStore* child = view.Find(name);
    if (child != nullptr && session.MayCarry(name) && !MustWait(session, *child) &&
        (!child->state().decisions.empty() || talks_.contains(name))) {
      Tell(session, *child);
    }
  }
}

void DecisionExchange::Tell(Session& session, const store::ChildStore& child) {
  const Decisions& decisions = child.state().decisions;
  const Version own{decisions.HashOfDeletions(), decisions.retirement};
  Talk& talk = talks_[child.name()];
  const bool sends_deletions =
      talk.heard && talk.heard->deletions != own.deletions && talk.sent_deletions != own.deletions;
  if (talk.told == own && !sends_deletions) return;
  Message message;
  v1::Decisions& sent = *message.mutable_decisions();
  sent.set_child(child.name());
  sent.set_deletions_hash(own.deletions);
  sent.set_retirement_decided(ToUnixMillis(own.retirement.decided));
  sent.set_is_retired(own.retirement.is_retired);
  if (sends_deletions) {
    sent.set_deletions(store::EncodeDeletions(decisions.deletions));
    talk.sent_deletions = own.deletions;
  }
  talk.told = own;
  session.Send(std::move(message));
}

}  // namespace gapless::replication
