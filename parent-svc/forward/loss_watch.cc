#include "parent-svc/forward/loss_watch.h"

#include <algorithm>
#include <map>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/replication/upstream.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

constexpr Millis kClosedSpanLifetime = std::chrono::days(30);
constexpr Millis kPruneInterval = std::chrono::hours(1);

void NoteSeen(const store::ChildStore& child_store, ReceiverLedger& ledger) {
  ledger.EditChild(child_store.name(), [&](store::v1::ForwardChild& child) {
    child.set_evicted_until(ToUnixMillis(child_store.state().evicted_until));
  });
}

}  // namespace

absl::Status LossWatch::IgnoreThePast() {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
  for (const auto& [name, child] : view.children()) {
    if (child.state().evicted_until != Time()) NoteSeen(child, ledger_);
  }
  return absl::OkStatus();
}

absl::Status LossWatch::Tick(const Share* share) {
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    std::map<std::string, Time> seen;
    for (const ReceiverLedger::ChildStats& child : ledger_.stats().children) {
      const std::string& name = child.counts.name();
      const store::ChildStore* child_store = view.Find(name);
      if (child_store == nullptr ? ledger_.SeriesOf(name).empty()
                                 : replication::UpstreamOf(*child_store).forgotten) {
        ledger_.DropChild(name);
      } else {
        seen[name] = FromUnixMillis(child.counts.evicted_until());
      }
    }
    for (const auto& [name, child_store] : view.children()) {
      const auto it = seen.find(name);
      const Time until = it == seen.end() ? Time() : it->second;
      if (until == child_store.state().evicted_until) continue;
      NoteEviction(child_store, until, share != nullptr && share->StandsBy(name));
    }
  }
  if (const Instant now = MonotonicNow(); now >= next_prune_) {
    ledger_.Prune(WallNow() - kClosedSpanLifetime);
    next_prune_ = now + kPruneInterval;
  }
  return ledger_.Save();
}

void LossWatch::NoteEviction(const store::ChildStore& child, Time seen, bool stands_by) {
  const auto subscriber = child.state().subscribers.find(subscriber_);
  if (subscriber == child.state().subscribers.end()) return;
  NoteSeen(child, ledger_);
  const TimeRange evicted{seen, child.state().evicted_until};
  const std::string reason(Explain(GapReason::kEvicted));

  // The store knows only from when on the receiver lacks something, and not of which series.
  const TimeRange lost = evicted.Intersect(child.extent()).Intersect(subscriber->second.evicted);
  // A standby's sibling has a copy of its own. If that is never confirmed, the takeover lists it.
  if (!lost.empty() && !stands_by) {
    ledger_.Add({child.name()}, {{.range = lost, .state = Span::State::kLost, .reason = reason}});
  }
  for (const SeriesKey& series : ledger_.SeriesOf(child.name())) {
    ledger_.Close(series, evicted, Span::State::kLost, reason);
  }
}

}  // namespace gapless::forward
