#include "parent-svc/forward/receiver_ledger.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::forward {
namespace {

// What one turn claims, which is also what a crash repeats of a lane.
constexpr uint64_t kTurnSamples = 20000;
constexpr size_t kTurnSeries = 4096;
// No more of a child's past is queued than keeps its lane busy.
constexpr uint64_t kMaxBacklogSamples = 10 * kTurnSamples;

// A retry comes after a quarter of the time that the span has been refused for.
constexpr Millis kShortestRetryPause = std::chrono::seconds(1);
constexpr Millis kLongestRetryPause = std::chrono::minutes(10);

Millis RetryPause(Time refused) {
  return std::clamp((WallNow() - refused) / 4, kShortestRetryPause, kLongestRetryPause);
}

}  // namespace

ReceiverLedger::Child& ReceiverLedger::ChildOf(const std::string& name) {
  const auto [it, is_added] = children_.try_emplace(name);
  if (is_added) it->second.stats.counts.set_name(name);
  return it->second;
}

store::v1::ForwardChild& ReceiverLedger::EditCounts(const std::string& name) {
  Child& child = ChildOf(name);
  if (child.id == 0) child.id = ++last_id_;
  unsaved_children_.try_emplace(child.id, name);
  return child.stats.counts;
}

ReceiverLedger::Entries::iterator ReceiverLedger::FindOrAdd(const SeriesKey& series) {
  const auto [it, is_added] = entries_.try_emplace(series);
  if (is_added) it->second.id = ++last_id_;
  return it;
}

void ReceiverLedger::Edit(Entries::iterator entry, absl::FunctionRef<void(Entry&)> edit,
                          bool is_stored) {
  if (is_stored) unsaved_entries_.try_emplace(entry->second.id, entry->first);
  Unindex(entry);
  edit(entry->second);
  if (entry->second.ledger.empty()) {
    entries_.erase(entry);
  } else {
    Index(entry);
  }
}

void ReceiverLedger::Index(Entries::iterator it) {
  auto& [series, entry] = *it;
  const SeriesLedger::Summary& summary = entry.indexed = entry.ledger.Summarize(order_, WallNow());
  Child& child = ChildOf(series.child);
  if (summary.queued_after) child.queued_after.insert(*summary.queued_after);
  child.stats.queued_series = child.queued_after.size();
  child.stats.set_aside_samples += summary.set_aside_samples;
  child.backlog_samples += summary.backlog_samples;
  if (summary.needs_after) child.needs_after.insert(*summary.needs_after);
  if (summary.last_refusal) retries_.emplace(std::pair(entry.retry_at, entry.id), it);
  if (!summary.next_queued) return;
  child.queues.at(Raw(summary.next_queue)).emplace(std::pair(*summary.next_queued, entry.id), it);
  if (const auto [lane, is_added] = active_lanes_.insert({series.child, summary.next_queue});
      is_added) {
    waiting_lanes_.insert(
        lane->queue == Queue::kLive ? waiting_lanes_.begin() : waiting_lanes_.end(), *lane);
    lane_waits_.NotifyOne();
  }
}

void ReceiverLedger::Unindex(Entries::iterator it) {
  auto& [series, entry] = *it;
  const SeriesLedger::Summary summary = std::exchange(entry.indexed, {});
  Child& child = ChildOf(series.child);
  if (summary.queued_after)
    child.queued_after.erase(child.queued_after.find(*summary.queued_after));
  child.stats.queued_series = child.queued_after.size();
  child.stats.set_aside_samples -= summary.set_aside_samples;
  child.backlog_samples -= summary.backlog_samples;
  if (summary.needs_after) child.needs_after.erase(child.needs_after.find(*summary.needs_after));
  if (summary.last_refusal) retries_.erase({entry.retry_at, entry.id});
  if (summary.next_queued) {
    child.queues.at(Raw(summary.next_queue)).erase({*summary.next_queued, entry.id});
  }
}

void ReceiverLedger::CountRefusal(const std::string& child, uint64_t samples) {
  store::v1::ForwardChild& counts = EditCounts(child);
  counts.set_refused_samples(counts.refused_samples() + samples);
  counts.set_last_refusal(ToUnixMillis(WallNow()));
}

void ReceiverLedger::CountLoss(const std::string& child, const std::string& reason) {
  store::v1::ForwardChild& counts = EditCounts(child);
  counts.set_lost_ranges(counts.lost_ranges() + 1);
  counts.set_last_loss(ToUnixMillis(WallNow()));
  LogWarn("samples were lost before the receiver had them; ListForwardGaps names them",
          {{"url", url_}, {"child", child}, {"reason", reason}});
}

void ReceiverLedger::RecordSpans(const std::string& child, Entry& entry, std::vector<Span> spans) {
  for (Span& span : spans) {
    if (!span.since && span.state == Span::State::kLost) CountLoss(child, span.reason);
    if (!span.since && span.state == Span::State::kRefused) {
      CountRefusal(child, span.samples);
      entry.retry_at = MonotonicNow() + kShortestRetryPause;
      LogWarn("forwarded samples were set aside; ListForwardGaps names them",
              {{"url", url_}, {"child", child}, {"reason", span.reason}});
    }
    if (span.state != Span::State::kQueued) span.since = span.since.value_or(WallNow());
    entry.ledger.Record(std::move(span));
  }
}

ReceiverLedger::Stats ReceiverLedger::stats() const {
  const MutexLock lock(mutex_);
  Stats stats{.totals = dropped_, .fault = fault_};
  for (const auto& [name, child] : children_) {
    const store::v1::ForwardChild& counts = stats.children.emplace_back(child.stats).counts;
    stats.totals.set_refused_samples(stats.totals.refused_samples() + counts.refused_samples());
    stats.totals.set_lost_ranges(stats.totals.lost_ranges() + counts.lost_ranges());
  }
  return stats;
}

bool ReceiverLedger::has_fault() const {
  const MutexLock lock(mutex_);
  return !fault_.ok();
}

Time ReceiverLedger::QueuedAfter(std::string_view name) const {
  const MutexLock lock(mutex_);
  const auto it = children_.find(name);
  if (it == children_.end() || it->second.queued_after.empty()) return kAllTime.before;
  return *it->second.queued_after.begin();
}

replication::Destination::Queue ReceiverLedger::QueueOf(std::string_view name) const {
  const MutexLock lock(mutex_);
  const auto it = children_.find(name);
  if (it == children_.end() || it->second.needs_after.empty()) return {};
  return {it->second.backlog_samples < kMaxBacklogSamples, *it->second.needs_after.begin()};
}

void ReceiverLedger::Visit(const SeriesKey& from, Visitor visit) const {
  const MutexLock lock(mutex_);
  for (auto it = entries_.lower_bound(from); it != entries_.end(); ++it) {
    if (!visit(it->first, it->second.ledger)) return;
  }
}

std::vector<SeriesKey> ReceiverLedger::SeriesOf(const std::string& child) const {
  std::vector<SeriesKey> found;
  Visit({child}, [&](const SeriesKey& series, const SeriesLedger& /*ledger*/) {
    if (series.child == child) found.push_back(series);
    return series.child == child;
  });
  return found;
}

void ReceiverLedger::VisitRefused(Visitor visit) const {
  const MutexLock lock(mutex_);
  for (const auto& [due, entry] : retries_) {
    if (!visit(entry->first, entry->second.ledger)) return;
  }
}

void ReceiverLedger::Enqueue(const SeriesKey& series, Span span) {
  const MutexLock lock(mutex_);
  Edit(FindOrAdd(series), [&](Entry& entry) { entry.ledger.Enqueue(std::move(span)); });
}

std::optional<Span::State> ReceiverLedger::Divert(const SeriesRun& run) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(run.series);
  if (it == entries_.end()) return std::nullopt;
  const Span rows{.range = TimeRange::Closed(run.points.front().time, run.points.back().time),
                  .samples = run.points.size()};
  const std::optional<Span::State> state = it->second.ledger.Divert(rows, order_);
  if (state) Edit(it, [](Entry& /*entry*/) {});
  if (state == Span::State::kRefused) CountRefusal(run.series.child, rows.samples);
  return state;
}

void ReceiverLedger::Add(const SeriesKey& series, std::vector<Span> spans) {
  if (spans.empty()) return;
  const MutexLock lock(mutex_);
  Edit(FindOrAdd(series), [&](Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    RecordSpans(series.child, entry, std::move(spans));
  });
}

std::optional<ReceiverLedger::Turn> ReceiverLedger::NextTurn(const std::stop_token& stop) {
  const std::stop_callback wake_at_stop(stop, [this] {
    const MutexLock lock(mutex_);
    lane_waits_.NotifyAll();
  });
  const MutexLock lock(mutex_);
  while (waiting_lanes_.empty() || paused_.contains(waiting_lanes_.front().child)) {
    if (stop.stop_requested()) return std::nullopt;
    if (waiting_lanes_.empty()) {
      lane_waits_.Wait(mutex_);
      continue;
    }
    paused_.at(waiting_lanes_.front().child).push_back(waiting_lanes_.front());
    waiting_lanes_.pop_front();
  }
  Turn turn{.lane = std::move(waiting_lanes_.front())};
  waiting_lanes_.pop_front();
  const auto& queue = ChildOf(turn.lane.child).queues.at(Raw(turn.lane.queue));
  uint64_t samples = 0;
  while (!queue.empty() && samples < kTurnSamples && turn.claims.size() < kTurnSeries) {
    const auto it = queue.begin()->second;
    Claim& claim = turn.claims.emplace_back(Claim{.series = it->first});
    const auto take = [&](Entry& entry) { claim.span = entry.ledger.Claim(order_); };
    Edit(it, take, /*is_stored=*/false);
    if (const Span* refused = it->second.ledger.RefusedBefore(claim.span.range.after)) {
      claim.refused_before = *refused;
    }
    samples += SeriesLedger::WeightOf(claim.span);
  }
  return turn;
}

void ReceiverLedger::Settle(const SeriesKey& series, std::vector<Span> spans) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(series);
  if (it == entries_.end() || !it->second.ledger.claimed()) return;  // Forgotten or deleted.
  Edit(it, [&](Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Span claimed = *entry.ledger.claimed();
    entry.ledger.EndClaim(claimed.is_live && std::ranges::none_of(spans, &Span::is_live));
    for (Span& span : spans) {
      if (span.state != Span::State::kLost) span.since = claimed.since;
      span.is_pinned = claimed.is_pinned;
      if (span.reason.empty()) span.reason = claimed.reason;
    }
    RecordSpans(series.child, entry, std::move(spans));
    if (const uint64_t rows = entry.ledger.RefuseRowsAfter(claimed.range.before); rows > 0) {
      CountRefusal(series.child, rows);
    }
  });
}

void ReceiverLedger::EndTurn(const Lane& lane) {
  const MutexLock lock(mutex_);
  if (ChildOf(lane.child).queues.at(Raw(lane.queue)).empty()) {
    active_lanes_.erase(lane);
  } else {
    waiting_lanes_.push_back(lane);
    lane_waits_.NotifyOne();
  }
}

void ReceiverLedger::SetPaused(const std::string& child, bool is_paused) {
  const MutexLock lock(mutex_);
  if (is_paused) {
    paused_.try_emplace(child);
  } else if (const auto paused = paused_.extract(child)) {
    waiting_lanes_.insert(waiting_lanes_.end(), paused.mapped().begin(), paused.mapped().end());
    lane_waits_.NotifyAll();
  }
}

std::optional<ReceiverLedger::Retry> ReceiverLedger::NextRetry(Instant now) {
  const MutexLock lock(mutex_);
  if (retries_.empty() || retries_.begin()->first.first > now) return std::nullopt;
  const auto it = retries_.begin()->second;
  Retry retry{it->first, it->second.ledger.Refused(), it->second.tries++, retries_.size()};
  const Instant next = now + RetryPause(*it->second.indexed.last_refusal);
  // Indexing it again also ends a grace that has run out.
  const auto plan = [&](Entry& entry) { entry.retry_at = next; };
  Edit(it, plan, /*is_stored=*/false);
  return retry;
}

void ReceiverLedger::Release(const SeriesKey& series, std::optional<Time> taken) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(series);
  if (it != entries_.end()) Edit(it, [&](Entry& entry) { entry.ledger.Release(taken); });
}

uint64_t ReceiverLedger::Close(const SeriesKey& series, TimeRange range, Span::State state,
                               const std::string& reason) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(series);
  if (it == entries_.end()) return 0;
  const std::vector<Span> closed = it->second.ledger.Close(
      {.range = range, .state = state, .since = WallNow(), .reason = reason});
  if (!closed.empty()) Edit(it, [](Entry& /*entry*/) {});
  uint64_t samples = 0;
  for (const Span& span : closed) {
    samples += span.samples;
    if (state == Span::State::kLost) CountLoss(series.child, reason);
  }
  return samples;
}

void ReceiverLedger::Erase(const SeriesKey& series, TimeRange range) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(series);
  if (it != entries_.end()) Edit(it, [&](Entry& entry) { entry.ledger.Erase(range); });
}

void ReceiverLedger::DropIf(const SeriesKey& series,
                            absl::FunctionRef<bool(const Span&)> is_chosen) {
  const MutexLock lock(mutex_);
  const auto it = entries_.find(series);
  if (it != entries_.end() && it->second.ledger.DropIf(is_chosen))
    Edit(it, [](Entry& /*entry*/) {});
}

void ReceiverLedger::EditChild(const std::string& child,
                               absl::FunctionRef<void(store::v1::ForwardChild&)> edit) {
  const MutexLock lock(mutex_);
  edit(EditCounts(child));
}

void ReceiverLedger::AddRefusedEarlier(uint64_t samples) {
  const MutexLock lock(mutex_);
  dropped_.set_refused_samples(dropped_.refused_samples() + samples);
  has_unsaved_totals_ = true;
}

void ReceiverLedger::DropChild(const std::string& child) {
  const MutexLock lock(mutex_);
  for (auto it = entries_.lower_bound({child}); it != entries_.end() && it->first.child == child;) {
    Edit(it++, [](Entry& entry) { entry.ledger = {}; });
  }
  const store::v1::ForwardChild& counts = EditCounts(child);
  dropped_.set_refused_samples(dropped_.refused_samples() + counts.refused_samples());
  dropped_.set_lost_ranges(dropped_.lost_ranges() + counts.lost_ranges());
  has_unsaved_totals_ = true;
  children_.erase(child);
}

void ReceiverLedger::Prune(Time time) {
  const MutexLock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto it = next++;
    if (it->second.ledger.Prune(time)) Edit(it, [](Entry& /*entry*/) {});
  }
}

}  // namespace gapless::forward
