#include "common/replication/upstream.h"

#include <algorithm>
#include <utility>

#include "common/replication/duplicates.h"
#include "common/replication/status.h"

namespace gapless {

const Upstream& UpstreamOf(const Source& source) {
  static const Upstream kNone;
  return source.state().upstream ? *source.state().upstream : kNone;
}

void SetPath(Source& source, std::vector<StoreId> path, bool is_same_peer) {
  Upstream& upstream = EditUpstream(source);
  const std::vector<StoreId> old = std::exchange(upstream.path, std::move(path));
  if (old.empty()) return;
  const bool is_same_origin = old.front() == upstream.path.front();
  if (!is_same_origin) NoteFormerOrigin(source, old.front());
  // A parent in between that comes back under its name with a new store was wiped.
  upstream.is_rerouted = is_same_origin && (!is_same_peer || old.size() != upstream.path.size()) &&
                         (upstream.is_rerouted || upstream.store_id == old.back());
}

Time CompleteUntil(const Source& source) {
  const Progress& progress = source.progress();
  Time until = progress.announced_until;
  if (!progress.withheld.empty()) until = std::min(until, progress.withheld.after);
  for (const Chart* chart : source.pending_charts()) {
    until = std::min(until, chart->ledger().PendingAfter().value_or(until));
  }
  return until;
}

double CompletionOf(const Source& source) {
  const auto withheld = static_cast<double>(source.progress().withheld.length().count());
  if (source.pending_charts().empty() && withheld == 0) return 1;
  const double fetched = source.progress().fetched_millis;
  const double pending = std::max({source.pending_millis(), withheld, 1.0});
  return std::min(fetched / (fetched + pending), kAlmostComplete);
}

}  // namespace gapless
