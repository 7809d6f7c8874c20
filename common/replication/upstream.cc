#include "common/replication/upstream.h"

#include <algorithm>
#include <utility>

#include "common/replication/receive/duplicates.h"
#include "common/replication/status.h"

namespace gapless::replication {

const store::Upstream& UpstreamOf(const store::ChildStore& child) {
  static const store::Upstream kNone;
  return child.state().upstream ? *child.state().upstream : kNone;
}

void SetPath(store::ChildStore& child, std::vector<StoreId> path, bool is_same_peer) {
  store::Upstream& upstream = EditUpstream(child);
  const std::vector<StoreId> old = std::exchange(upstream.path, std::move(path));
  if (old.empty()) return;
  const bool is_same_origin = old.front() == upstream.path.front();
  if (!is_same_origin) NoteFormerOrigin(child, old.front());
  // A parent in between that comes back under its name with a new store was wiped.
  upstream.is_rerouted = is_same_origin && (!is_same_peer || old.size() != upstream.path.size()) &&
                         (upstream.is_rerouted || upstream.store_id == old.back());
}

Time CompleteUntil(const store::ChildStore& child) {
  const store::Progress& progress = child.replica().progress();
  Time until = progress.announced_until;
  if (!progress.withheld.empty()) until = std::min(until, progress.withheld.after);
  if (progress.deferral) until = std::min(until, progress.deferral->after);
  return std::min(until, child.catalog().pending_after().value_or(until));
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
