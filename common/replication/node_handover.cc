// How a child that is about to stop learns whether its parents have everything.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/replication/node.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

std::string WhyNotHandedOver(const ChannelStatus& parent, const LinkPolicy& link) {
  const std::string& fault = parent.counters.fault;
  if (link.closed_until()) return "--link-budget is spent";
  if (!parent.connected) return absl::StrCat("not connected", fault.empty() ? "" : ": ", fault);
  if (!fault.empty()) return fault;
  if (parent.deferred_for == GapReason::kMetered) return "the link is metered";
  if (parent.deferred_for) return "--link-budget is low";
  return "it is catching up, or paused";
}

}  // namespace

absl::StatusOr<Handover> Node::ReviewHandover() {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
  EndAllIfReopened(view);
  Handover handover;
  for (const auto& [name, child] : view.children()) {
    if (child.catalog().empty() || child.state().upstream) continue;
    if (child.state().undated) {
      handover.undated.push_back(name);
    } else {
      AddHandoverOf(child, handover);
    }
  }
  return handover;
}

void Node::AddHandoverOf(const store::ChildStore& child, Handover& handover) {
  const std::string& name = child.name();
  // A parent's last report counts while it is away. A store that cannot write has saved none.
  std::map<std::string, bool> has_all;
  for (const auto& [parent, subscriber] : child.state().subscribers)
    has_all[parent] = HasAllOf(child, subscriber);
  for (auto& [id, session] : sessions_) {
    if (session.role() != Role::kSender || session.ended()) continue;
    const Sender* sender = session.sender();
    handover.awaits_answer |= sender == nullptr || sender->AwaitsAnswer(name);
    const ChildSender* subscription = sender == nullptr ? nullptr : sender->SubscriptionTo(name);
    if (subscription == nullptr) continue;
    has_all[sender->subscriber()] = subscription->HasHandedOver();
    handover.awaits_answer |= IsRetired(child) && !session.decisions().SharesRetirement(child);
  }
  if (has_all.empty() && !HasFormerName(child)) {
    handover.lacks.push_back({.child = name, .reason = "no parent takes this child"});
  }
  for (const auto& [parent, is_whole] : has_all) {
    if (is_whole) {
      handover.whole_copies += HasFormerName(child) ? 0 : 1;
      continue;
    }
    ChannelStatus status{.child = name, .counters = senders_.counters[{parent, name}]};
    for (const auto& [id, session] : sessions_) {
      if (session.sender() && session.sender()->subscriber() == parent)
        session.sender()->Describe(status);
    }
    Handover::Lack lack{parent, name, WhyNotHandedOver(status, senders_.link)};
    const auto subscriber = child.state().subscribers.find(parent);
    if (subscriber != child.state().subscribers.end() &&
        subscriber->second.needs_after > child.extent().after) {
      lack.after = subscriber->second.needs_after;
    }
    handover.lacks.push_back(std::move(lack));
  }
}

absl::Status Node::RetireSelf() {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  store::ChildStore* child = transaction.Find(transaction.store_state().name);
  if (child == nullptr || IsRetired(*child)) return absl::OkStatus();
  // As of its newest sample, since it is known to have collected nothing later.
  SetRetired(*child, /*is_retired=*/true, child->extent().before);
  agenda_.RequestSweep();
  return transaction.Commit();
}

}  // namespace gapless::replication
