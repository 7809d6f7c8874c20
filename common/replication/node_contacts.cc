#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/node.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr size_t kMaxPostedAddresses = 10;

}  // namespace

absl::flat_hash_map<std::string_view, const ChildOffer*> Node::ReceivedChildren() const {
  absl::flat_hash_map<std::string_view, const ChildOffer*> received;
  for (const auto& [id, session] : sessions_) {
    if (session.receiver() == nullptr || session.ended()) continue;
    for (const auto& [channel, offer] : session.receiver()->offers()) {
      if (offer.state() == OfferState::kAccepted) received[offer.child()] = &offer;
    }
  }
  return received;
}

void Node::LoadContacts(const store::ReadView& view) {
  for (const auto& [name, child] : view.children()) {
    const store::Contact& saved = UpstreamOf(child).contact;
    if (saved.time == Time()) continue;
    children_.try_emplace(name, ChannelCounters{.peer = saved.peer,
                                                .address = saved.address,
                                                .last_loss = saved.last_loss == Time()
                                                                 ? std::nullopt
                                                                 : std::optional(saved.last_loss),
                                                .last_contact = saved.time,
                                                .expected_by = saved.expected_by,
                                                .fault = saved.fault});
  }
}

absl::Status Node::SaveContacts(Millis tolerance) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  EndAllIfReopened(transaction);
  const auto received = ReceivedChildren();
  for (auto& [name, counters] : children_) {
    store::ChildStore* child = transaction.Find(name);
    if (child == nullptr || !child->state().upstream) continue;
    const auto it = received.find(name);
    if (it != received.end()) it->second->UpdateLastContact();
    const store::Contact& saved = UpstreamOf(*child).contact;
    const Time heard = counters.last_contact.value_or(Time());
    // With a tolerance the times are rounded, so that all children share one commit.
    const bool is_recent =
        it != received.end() && tolerance > Millis(0) &&
        heard.time_since_epoch() / tolerance == saved.time.time_since_epoch() / tolerance;
    store::Contact contact{counters.peer,
                           counters.address,
                           is_recent ? saved.time : heard,
                           PeerText(counters.fault),
                           counters.last_loss.value_or(Time()),
                           counters.expected_by};
    if (contact != saved) EditUpstream(*child).contact = std::move(contact);
  }
  return transaction.Commit();
}

// A parent above cannot tell from its own session whether the child is connected further down. So
// each parent passes on what it knows.
Presence Node::PresenceOf(const store::ChildStore& child, const ChildOffer* offer) const {
  const std::string& here = child.store_state().name;
  Presence presence;
  if (offer != nullptr) {
    presence = PresenceBy(*offer);
  } else if (const auto counters = children_.find(child.name()); counters != children_.end()) {
    presence.away = {
        counters->second.last_contact.value_or(Time()),
        absl::StrCat(Quoted(here), " has no link to it", counters->second.fault.empty() ? "" : ": ",
                     counters->second.fault),
        counters->second.expected_by};
  } else if (child.state().upstream) {
    presence.away = {Time(), Quoted(here) + " has no link to it"};
  } else if (child.store_state().is_read_only) {
    presence.away = {child.extent().before, "its store is served with --read-only"};
  } else if (HasFormerName(child)) {
    presence.away = {child.extent().before, "it now runs as " + Quoted(here)};
  } else {
    if (senders_.link.gathers()) presence.send_interval = config_.link.send_interval;
    if (senders_.link.deferral()) presence.priority = config_.link.priority;
  }
  if (offer == nullptr && child.state().upstream) presence.heard_until = HeardUntil(child);
  if (const TimeRange withheld = child.replica().progress().withheld; !withheld.empty()) {
    presence.lacks_series_after =
        std::min(withheld.after, presence.lacks_series_after.value_or(withheld.after));
    presence.priority.clear();
  }
  if (const TimeRange awaited = child.AwaitedSpan(); !awaited.empty()) {
    presence.lacks_series_after =
        std::min(awaited.after, presence.lacks_series_after.value_or(awaited.after));
    presence.deferred_for = GapReason::kAtSibling;
    presence.priority.clear();
  }
  if (const auto& deferral = child.replica().progress().deferral) {
    presence.lacks_series_after =
        std::min(deferral->after, presence.lacks_series_after.value_or(deferral->after));
    presence.deferred_for = deferral->reason;
  }
  return presence;
}

void Node::PostAllPresences() {
  PresenceBoard::Children children;
  for (const auto& [name, offer] : ReceivedChildren())
    children.emplace(offer->child(), PresenceBy(*offer));
  board_.SetAll(std::move(children));
  if (!unreached_.empty()) PostUnreached();
}

void Node::PostDuePresences() {
  for (const Session* session : DueSessions(Role::kReceiver)) {
    for (const ChildOffer* offer : session->receiver()->DueOffers())
      board_.Set(offer->child(), PresenceBy(*offer));
  }
}

void Node::NoteUnanswered(std::vector<std::string> addresses) {
  unreached_ = std::move(addresses);
  PostUnreached();
}

absl::Status Node::NoteSiblings(const RollCall::Addresses& addresses) {
  if (roll_call_.is_over()) return absl::OkStatus();
  absl::Status status = roll_call_.Take(addresses, mender_.Inventoried(), store_);
  board_.SetHasUnheardSibling(roll_call_.lacks_answer());
  return status;
}

void Node::PostUnreached() {
  if (!unreached_.empty()) {
    absl::flat_hash_set<std::string_view> known;
    for (const auto& [name, counters] : children_) known.insert(counters.address);
    std::erase_if(unreached_, [&](const std::string& address) { return known.contains(address); });
  }
  const auto first = std::span(unreached_).first(std::min(unreached_.size(), kMaxPostedAddresses));
  board_.SetUnreached({unreached_.size(), {first.begin(), first.end()}});
}

std::vector<Source> Node::AllSources(const store::ReadView& view) const {
  const auto received = ReceivedChildren();
  std::vector<Source> sources;
  for (const auto& [name, child] : view.children()) {
    const auto it = received.find(name);
    sources.push_back({&child, PresenceOf(child, it == received.end() ? nullptr : it->second)});
  }
  return sources;
}

std::vector<Source> Node::DueSources() {
  std::vector<Source> sources;
  for (const Session* session : DueSessions(Role::kReceiver)) {
    for (const ChildOffer* offer : session->receiver()->DueOffers()) {
      const store::ChildStore& child = offer->receiver()->child();
      sources.push_back({&child, PresenceOf(child, offer)});
    }
  }
  return sources;
}

}  // namespace gapless::replication
