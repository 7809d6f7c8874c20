#include "parent-svc/forward/loss_watch.h"

#include <algorithm>
#include <map>

#include "common/model/status.h"
#include "common/process/clock.h"
#include "common/replication/upstream.h"

namespace gapless::forward {
namespace {

constexpr Millis kClosedSpanLifetime = std::chrono::days(30);
constexpr Millis kPruneInterval = std::chrono::hours(1);

void NoteSeen(const Source& source, ReceiverLedger& ledger) {
  ledger.EditChild(source.name(), [&](store::v1::ForwardChild& child) {
    child.set_evicted_until(ToUnixMillis(source.state().evicted_until));
  });
}

}  // namespace

absl::Status LossWatch::IgnoreThePast() {
  GAPLESS_ASSIGN_OR_RETURN(const Transaction transaction, store_.Begin());
  for (const auto& [name, source] : transaction.sources()) {
    if (source->state().evicted_until != Time()) NoteSeen(*source, ledger_);
  }
  return absl::OkStatus();
}

absl::Status LossWatch::Tick() {
  {
    GAPLESS_ASSIGN_OR_RETURN(const Transaction transaction, store_.Begin());
    std::map<std::string, Time> seen;
    for (const ReceiverLedger::ChildStats& child : ledger_.stats().children) {
      const std::string& name = child.counts.name();
      const Source* source = transaction.Find(name);
      if (source == nullptr ? ledger_.SeriesOf(name).empty() : UpstreamOf(*source).forgotten) {
        ledger_.DropChild(name);
      } else {
        seen[name] = FromUnixMillis(child.counts.evicted_until());
      }
    }
    for (const auto& [name, source] : transaction.sources()) {
      const auto it = seen.find(name);
      const Time until = it == seen.end() ? Time() : it->second;
      if (until != source->state().evicted_until) NoteEviction(*source, until);
    }
  }
  if (const Instant now = MonotonicNow(); now >= next_prune_) {
    ledger_.Prune(WallNow() - kClosedSpanLifetime);
    next_prune_ = now + kPruneInterval;
  }
  return ledger_.Save();
}

void LossWatch::NoteEviction(const Source& source, Time seen) {
  const auto reader = source.state().readers.find(reader_);
  if (reader == source.state().readers.end()) return;
  NoteSeen(source, ledger_);
  const TimeRange evicted{seen, source.state().evicted_until};
  const std::string reason(Explain(GapReason::kEvicted));

  // The store knows only from when on the receiver lacks something, and not of which series.
  const TimeRange lost = evicted.Intersect(source.extent()).Intersect(reader->second.evicted);
  if (!lost.empty()) {
    ledger_.Add({source.name()}, {{.range = lost, .state = Span::State::kLost, .reason = reason}});
  }
  for (const SeriesKey& series : ledger_.SeriesOf(source.name())) {
    ledger_.Close(series, evicted, Span::State::kLost, reason);
  }
}

}  // namespace gapless::forward
