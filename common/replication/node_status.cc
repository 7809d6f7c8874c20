#include <algorithm>

#include "common/replication/ephemeral.h"
#include "common/replication/node.h"
#include "common/replication/siblings/lender.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// `child` so far describes the session with the sender, which may be a parent in between. This
// corrects it to describe the child itself.
void ShowPresence(const Presence& presence, ChannelStatus& child) {
  if (presence.lacks_series_after && child.complete_until) {
    child.complete_until = std::min(child.complete_until, presence.lacks_series_after);
  }
  if (presence.lacks_series_after && child.completion == 1) {
    child.completion = kAlmostComplete;
    if (!presence.deferred_for) {
      child.counters.fault = "a parent in between holds series back at its --max-series";
    }
  }
  child.announcing = presence.is_announcing;
  if (presence.deferred_for) child.deferred_for = presence.deferred_for;
  // The child may have samples of which the sender has not heard, or has yet to tell.
  if ((presence.away || presence.heard_until) && child.completion == 1) child.completion.reset();
  if (!presence.away) return;
  child.counters.expected_by = presence.away->expected_by;
  child.connected = false;
  child.counters.fault = presence.away->reason;
}

// A parent that is not connected reports nothing, so the sender estimates how far it has fallen
// behind.
double EstimateCompletion(const store::ChildStore& child, const store::Subscriber& subscriber) {
  if (child.last_change() <= subscriber.complete_revision) return subscriber.completion;
  const TimeRange extent = child.extent();
  if (extent.empty()) return 0;
  const TimeRange held = extent.Intersect({kAllTime.after, subscriber.needs_after});
  return std::min(std::chrono::duration<double>(held.length()) / extent.length(), kAlmostComplete);
}

}  // namespace

NodeStatus Node::Status() {
  NodeStatus status{.taken = environment_.Now(), .link = senders_.link.status()};
  const absl::StatusOr<store::ReadView> view = store_.Read();
  if (!view.ok()) return status;
  EndAllIfReopened(*view);
  DescribeChildren(*view, status);
  DescribeParents(*view, status);
  DescribeSiblings(*view, status);
  DescribeDecisions(*view, status);
  return status;
}

void Node::DescribeChildren(const store::ReadView& view, NodeStatus& status) {
  for (const auto& [name, child_store] : view.children()) {
    if (!child_store.state().upstream || UpstreamOf(child_store).forgotten) continue;
    ChannelStatus& child = status.children.emplace_back(ChannelStatus{
        .child = name, .counters = children_[name], .paused = UpstreamOf(child_store).paused});
    child.ephemeral = IsEphemeral(child_store.state().labels);
    child.other_shard = !config_.shard.Owns(name);
    if (config_.max_series_per_child != 0) child.max_series = config_.max_series_per_child;
    if (const Time until = CompleteUntilWithSiblings(child_store); until > kAllTime.after)
      child.complete_until = until;
    if (const auto& deferral = child_store.replica().progress().deferral) {
      child.deferred_for = deferral->reason;
    }
    child.pending_seconds = child_store.catalog().pending_millis() / 1000;
  }
  std::vector<BudgetShare> shares;
  for (const auto& [id, session] : sessions_) {
    if (session.receiver() == nullptr) continue;
    const AllowanceMeter& meter = session.receiver()->allowance_meter();
    const auto sharing = static_cast<double>(session.receiver()->CountCatchingUp());
    for (const auto& [channel, offer] : session.receiver()->offers()) {
      if (!session.MayCarry(offer.child())) {
        status.denied.push_back({session.address(), offer.verdict().refusal});
        continue;
      }
      const auto child =
          std::ranges::lower_bound(status.children, offer.child(), {}, &ChannelStatus::child);
      if (child == status.children.end() || child->child != offer.child()) continue;
      if (offer.state() == OfferState::kAccepted) {
        offer.receiver()->Describe(*child);
        if (offer.receiver()->is_catching_up()) {
          shares.push_back({&child->time_left_seconds, meter.BytesPerSecond(status.taken) / sharing,
                            meter.used()});
        }
        child->buffer_used_ratio =
            static_cast<double>(session.WaitingBytes()) / static_cast<double>(config_.buffer_bytes);
        offer.UpdateLastContact();
        child->counters.last_contact = offer.receiver()->counters().last_contact;
        ShowPresence(PresenceBy(offer), *child);
      } else if (offer.is_refused()) {
        child->counters.fault = offer.verdict().refusal;
        child->has_duplicate |= offer.state() == OfferState::kDuplicate;
      }
    }
  }
  ForeseeFreedShares(static_cast<double>(config_.backfill_bytes_per_second), shares);
}

void Node::DescribeDecisions(const store::ReadView& view, NodeStatus& status) const {
  const auto lacks_deletions = [&](const std::string& peer, const store::ChildStore& child) {
    const uint64_t own = child.state().decisions.HashOfDeletions();
    const auto confirmed = confirmed_deletions_.find({peer, child.name()});
    return own != 0 && (confirmed == confirmed_deletions_.end() || confirmed->second != own);
  };
  for (ChannelStatus& parent : status.parents) {
    parent.lacks_deletions = lacks_deletions(parent.counters.peer, *view.Find(parent.child));
  }
  for (ChannelStatus& child : status.children) {
    const store::ChildStore& child_store = *view.Find(child.child);
    child.lacks_deletions = lacks_deletions(child.counters.peer, child_store);
    child.retired = !child.connected && IsRetired(child_store);
    if (child_store.state().decisions.deletions.empty()) continue;
    for (SiblingStatus& sibling : status.siblings) {
      sibling.lacks_deletions |= child_store.state().siblings.contains(sibling.name) &&
                                 lacks_deletions(sibling.name, child_store);
    }
  }
}

void Node::DescribeSiblings(const store::ReadView& view, NodeStatus& status) {
  mender_.Describe(status);
  status.has_unheard_sibling = roll_call_.lacks_answer();
  std::vector<const Session*> lending;
  for (const auto& [id, session] : sessions_) {
    if (session.lender()) lending.push_back(&session);
  }
  for (ChannelStatus& child : status.children) {
    const store::ChildStore& child_store = *view.Find(child.child);
    if (const TimeRange awaited = child_store.AwaitedSpan(); !awaited.empty()) {
      if (child.completion == 1) child.completion = kAlmostComplete;
      child.pending_seconds = std::max(child.pending_seconds.value_or(0),
                                       std::chrono::duration<double>(awaited.length()).count());
    }
    for (const Session* session : lending) {
      if (session->lender()->HasCaughtUp(child_store))
        child.copied_by.push_back(session->peer().name);
    }
  }
}

void Node::DescribeParents(const store::ReadView& view, NodeStatus& status) {
  // Every subscriber is listed, even if it has not connected since this process began. A parent
  // that has refused a child is no subscriber, and is listed only while it is connected.
  for (const auto& [name, child_store] : view.children()) {
    for (const auto& [parent, subscriber] : child_store.state().subscribers)
      senders_.counters[{parent, name}];
  }
  std::multimap<std::string_view, const Sender*> senders;
  for (const auto& [id, session] : sessions_) {
    if (session.sender()) senders.emplace(session.sender()->subscriber(), session.sender());
  }
  std::erase_if(senders_.counters, [&](const auto& entry) {
    const auto& [parent, child] = entry.first;
    const store::ChildStore* child_store = view.Find(child);
    return child_store == nullptr ||
           (HasFormerName(*child_store) && (child_store->catalog().empty() ||
                                            !child_store->state().subscribers.contains(parent))) ||
           (!child_store->state().subscribers.contains(parent) && !senders.contains(parent));
  });
  for (const auto& [names, counters] : senders_.counters) {
    const auto& [parent, child] = names;
    const store::ChildStore* child_store = view.Find(child);
    const auto subscriber = child_store->state().subscribers.find(parent);
    const bool is_subscriber = subscriber != child_store->state().subscribers.end();
    ChannelStatus& entry =
        status.parents.emplace_back(ChannelStatus{.child = child, .counters = counters});
    entry.counters.peer = parent;
    entry.ephemeral = IsEphemeral(child_store->state().labels);
    entry.is_former_name = HasFormerName(*child_store);
    for (auto [it, end] = senders.equal_range(parent); it != end; ++it) it->second->Describe(entry);
    if (is_subscriber && !entry.completion)
      entry.completion = EstimateCompletion(*child_store, subscriber->second);
  }
}

}  // namespace gapless::replication
