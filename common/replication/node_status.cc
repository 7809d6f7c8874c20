#include <algorithm>

#include "common/replication/ephemeral.h"
#include "common/replication/node.h"

namespace gapless {
namespace {

// The figures so far are those of the link to the sender, which may be a parent in between.
void ShowPresence(const Presence& presence, ChannelStatus& child) {
  if (presence.lacks_series_after && child.complete_until) {
    child.complete_until = std::min(child.complete_until, presence.lacks_series_after);
  }
  if (presence.lacks_series_after && child.completion == 1) {
    child.completion = kAlmostComplete;
    child.tally.fault = "a parent in between holds series back at its --max-series";
  }
  if (!presence.away) return;
  child.connected = false;
  child.tally.fault = presence.away->reason;
  // Nobody knows what the child has collected since.
  if (child.completion == 1) child.completion.reset();
}

// In an outage only the source knows how far the parent has fallen behind.
double EstimateCompletion(const Source& source, const Reader& reader) {
  if (source.last_change() <= reader.complete_revision) return reader.completion;
  const TimeRange extent = source.extent();
  if (extent.empty()) return 0;
  const TimeRange held = extent.Intersect({kAllTime.after, reader.needs_after});
  return std::min(std::chrono::duration<double>(held.length()) / extent.length(), kAlmostComplete);
}

}  // namespace

NodeStatus Node::Status() {
  NodeStatus status{.taken = environment_.Now()};
  const absl::StatusOr<Transaction> transaction = store_.Begin();
  if (!transaction.ok()) return status;
  EndAllIfReopened(*transaction);
  DescribeChildren(*transaction, status);
  DescribeParents(*transaction, status);
  return status;
}

void Node::DescribeChildren(const Transaction& transaction, NodeStatus& status) {
  for (const auto& [name, source] : transaction.sources()) {
    if (!source->state().upstream || UpstreamOf(*source).forgotten) continue;
    ChannelStatus& child = status.children.emplace_back(ChannelStatus{
        .child = name, .tally = children_[name], .paused = UpstreamOf(*source).paused});
    child.ephemeral = IsEphemeral(source->state().labels);
    child.other_shard = !config_.shard.Owns(name);
    if (config_.max_series_per_child != 0) child.max_series = config_.max_series_per_child;
    if (const Time until = CompleteUntil(*source); until > kAllTime.after)
      child.complete_until = until;
    child.pending_seconds = source->pending_millis() / 1000;
  }
  std::vector<BudgetShare> shares;
  for (const auto& [id, stream] : streams_) {
    if (!stream.receiver) continue;
    const AllowanceMeter& meter = stream.receiver->allowance_meter();
    const auto sharing = static_cast<double>(stream.receiver->CountCatchingUp());
    for (const auto& [channel, offered] : stream.receiver->offers()) {
      if (!stream.link.MayCarry(offered.child)) {
        status.denied.push_back({stream.link.address(), offered.refusal});
        continue;
      }
      const auto child =
          std::ranges::lower_bound(status.children, offered.child, {}, &ChannelStatus::child);
      if (child == status.children.end() || child->child != offered.child) continue;
      if (offered.receiver) {
        offered.receiver->Describe(*child);
        if (offered.receiver->is_catching_up()) {
          shares.push_back({&child->time_left_seconds, meter.BytesPerSecond(status.taken) / sharing,
                            meter.used()});
        }
        child->buffer_used_ratio = static_cast<double>(environment_.Waiting(id)) /
                                   static_cast<double>(config_.buffer_bytes);
        offered.NoteHeard(stream.LastHeard());
        child->tally.last_contact = offered.receiver->tally().last_contact;
        ShowPresence(offered.presence, *child);
      } else if (!offered.refusal.empty() && offered.cause == v1::Decline::CAUSE_UNSPECIFIED) {
        child->tally.fault = offered.refusal;
        child->has_duplicate |= offered.is_clone;
      }
    }
  }
  ForeseeFreedShares(static_cast<double>(config_.backfill_bytes_per_second), shares);
}

void Node::DescribeParents(const Transaction& transaction, NodeStatus& status) {
  // A parent that has refused a child is not among its readers.
  for (const auto& [name, source] : transaction.sources()) {
    for (const auto& [parent, reader] : source->state().readers) parents_[{parent, name}];
  }
  std::multimap<std::string_view, const Sender*> senders;
  for (const auto& [id, stream] : streams_) {
    if (stream.sender) senders.emplace(stream.sender->reader(), stream.sender.get());
  }
  std::erase_if(parents_, [&](const auto& entry) {
    const auto& [parent, child] = entry.first;
    const Source* source = transaction.Find(child);
    return source == nullptr ||
           (HasFormerName(*source) &&
            (source->catalog().charts().empty() || !source->state().readers.contains(parent))) ||
           (!source->state().readers.contains(parent) && !senders.contains(parent));
  });
  for (const auto& [names, tally] : parents_) {
    const auto& [parent, child] = names;
    const Source* source = transaction.Find(child);
    const auto reader = source->state().readers.find(parent);
    const bool is_reader = reader != source->state().readers.end();
    ChannelStatus& entry =
        status.parents.emplace_back(ChannelStatus{.child = child, .tally = tally});
    entry.tally.peer = parent;
    entry.ephemeral = IsEphemeral(source->state().labels);
    entry.is_former_name = HasFormerName(*source);
    for (auto [it, end] = senders.equal_range(parent); it != end; ++it) it->second->Describe(entry);
    if (is_reader && !entry.completion)
      entry.completion = EstimateCompletion(*source, reader->second);
  }
}

}  // namespace gapless
