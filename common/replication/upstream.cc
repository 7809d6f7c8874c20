#include "common/replication/upstream.h"

#include <algorithm>
#include <utility>

#include "common/replication/receive/duplicates.h"
#include "common/replication/status.h"

namespace gapless::replication {

Time BeforeAllPending(const store::ChildStore& child, Time until) {
  const store::Progress& progress = child.replica().progress();
  if (!progress.withheld.empty()) until = std::min(until, progress.withheld.after);
  if (progress.deferral) until = std::min(until, progress.deferral->after);
  return std::min(until, child.catalog().pending_after().value_or(until));
}

const store::Upstream& UpstreamOf(const store::ChildStore& child) {
  static const store::Upstream kNone;
  return child.state().upstream ? *child.state().upstream : kNone;
}

void SetPath(store::ChildStore& child, std::vector<StoreId> path, const std::string& peer) {
  store::Upstream& upstream = EditUpstream(child);
  const std::vector<StoreId> old = std::exchange(upstream.path, std::move(path));
  const std::string old_peer = std::exchange(upstream.contact.peer, peer);
  if (old.empty()) return;
  const bool is_same_peer = old_peer.empty() || old_peer == peer;
  const bool is_same_origin = old.front() == upstream.path.front();
  if (!is_same_origin) NoteFormerOrigin(child, old.front());
  // A parent in between that comes back under its name with a new store was wiped.
  upstream.is_rerouted = is_same_origin && (!is_same_peer || old.size() != upstream.path.size()) &&
                         (upstream.is_rerouted || upstream.store_id == old.back());
}

Time HeardUntil(const store::ChildStore& child) {
  Time until = child.replica().progress().announced_until;
  for (const auto& [name, mark] : child.state().siblings)
    until = std::max(until, mark.complete_until);
  return until;
}

TimeRange HeldBackForGood(const store::ChildStore& child) {
  if (!IsRetired(child)) return {};
  const TimeRange held_back = child.DeferredSpan().Hull(child.replica().progress().withheld);
  if (held_back.empty()) return {};
  const Time retired = child.state().decisions.retirement.decided;
  return {held_back.after, std::max(held_back.after + Millis(1), retired)};
}

Time CompleteUntil(const store::ChildStore& child) {
  return BeforeAllPending(child, child.replica().progress().announced_until);
}

Time CompleteUntilWithSiblings(const store::ChildStore& child) {
  Time until = HeardUntil(child);
  if (const TimeRange awaited = child.AwaitedSpan(); !awaited.empty())
    until = std::min(until, awaited.after);
  return BeforeAllPending(child, until);
}

double CompletionOf(const store::ChildStore& child) {
  const auto withheld = static_cast<double>(
      std::max(child.replica().progress().withheld.length(), child.DeferredSpan().length())
          .count());
  if (!child.catalog().is_pending() && withheld == 0) return 1;
  const double fetched = child.replica().progress().fetched_millis;
  const double pending = std::max({child.catalog().pending_millis(), withheld, 1.0});
  return std::min(fetched / (fetched + pending), kAlmostComplete);
}

}  // namespace gapless::replication
