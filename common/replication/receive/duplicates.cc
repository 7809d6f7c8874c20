#include "common/replication/receive/duplicates.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// The clone runs of one child, and likewise its former origins. The oldest go first.
constexpr size_t kMaxRemembered = 64;

template <typename Id>
void Remember(std::vector<Id>& ids, Id id) {
  if (std::ranges::count(ids, id) > 0) return;
  if (ids.size() == kMaxRemembered) ids.erase(ids.begin());
  ids.push_back(id);
}

// The nearest known run decides, since a refused run may be an ancestor of the accepted one.
bool DescendsFromClone(const History& runs, const store::Upstream& upstream) {
  for (const Run& run : std::views::reverse(runs)) {
    if (std::ranges::count(upstream.clone_runs, run.id) > 0) return true;
    if (std::ranges::count(upstream.runs, run.id, &Run::id) > 0) return false;
  }
  return false;
}

}  // namespace

void NoteClone(store::ChildStore& child, RunId run) {
  Remember(EditUpstream(child).clone_runs, run);
}

void NoteFormerOrigin(store::ChildStore& child, StoreId origin) {
  Remember(EditUpstream(child).former_origins, origin);
}

void NoteAbandonedRuns(store::ChildStore& child, const History& runs, Revision shared) {
  for (const Run& run : UpstreamOf(child).runs) {
    // A hello names only the latest runs. So a run that began before `shared` may be in both
    // histories, though `runs` lacks it.
    if (run.start >= shared && std::ranges::count(runs, run.id, &Run::id) == 0) {
      NoteClone(child, run.id);
    }
  }
}

bool IsDuplicate(const store::Upstream& upstream, std::span<const StoreId> path,
                 const History& runs) {
  if (DescendsFromClone(runs, upstream)) return true;
  if (upstream.path.empty() || path.front() == upstream.path.front()) return false;
  // The parent that has been passing the child on judges its duplicates itself.
  const bool is_judged_below = path.size() > 1 && path.back() == upstream.path.back();
  return !is_judged_below && std::ranges::count(upstream.former_origins, path.front()) > 0;
}

void ForgetDuplicates(store::ChildStore& child) {
  store::Upstream& upstream = EditUpstream(child);
  upstream.clone_runs.clear();
  upstream.former_origins.clear();
}

}  // namespace gapless::replication
