#include "parent-svc/forward/series_ledger.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gapless::forward {
namespace {

using State = Span::State;

bool IsQueued(const Span& span) { return span.state == State::kQueued; }

// One refused sample may be an odd one. After two in a row it is the series that is refused, and
// its rows cost no request until a retry is taken.
bool ShowsRefusedSeries(const Span& refused) { return refused.samples > 1; }

// Live rows join a refused span for as long as they come, and each has its own grace.
std::optional<Time> SparedAfter(const Span& span, Time now) {
  if (IsQueued(span) || now < *span.since + kRefusalGrace) return span.range.after;
  if (!span.is_live || span.range.before <= now - kRefusalGrace) return std::nullopt;
  return std::max(span.range.after, now - kRefusalGrace);
}

}  // namespace

const Span* SeriesLedger::NextQueued(replication::CatchUp order) const {
  const Span* first = nullptr;
  for (const Span& span : open_) {
    if (!IsQueued(span)) continue;
    if (span.is_live || order == replication::CatchUp::kInOrder) return &span;
    if (first == nullptr) first = &span;
  }
  return first;
}

SeriesLedger::Summary SeriesLedger::Summarize(replication::CatchUp order, Time now) const {
  Summary summary;
  if (const Span* next = claimed_ ? nullptr : NextQueued(order)) {
    summary.next_queued = next->range.after;
    if (next->is_live) summary.next_queue = next->since ? Queue::kReleased : Queue::kLive;
  }
  const auto add = [&](const Span& span) {
    if (IsQueued(span)) {
      summary.queued_after = std::min(span.range.after, summary.queued_after.value_or(Time::max()));
    }
    if (IsQueued(span) && !span.is_live) summary.backlog_samples += WeightOf(span);
    if (span.since) summary.set_aside_samples += std::max<uint64_t>(span.samples, 1);
    if (!IsQueued(span)) summary.last_refusal = std::max(summary.last_refusal, span.since);
    if (const std::optional<Time> after = SparedAfter(span, now)) {
      summary.needs_after = std::min(*after, summary.needs_after.value_or(Time::max()));
    }
  };
  std::ranges::for_each(open_, add);
  if (claimed_) add(*claimed_);
  return summary;
}

std::vector<Span> SeriesLedger::Spans() const {
  std::vector<Span> spans(closed_.begin(), closed_.end());
  if (claimed_) spans.push_back(*claimed_);
  spans.insert(spans.end(), open_.begin(), open_.end());
  return spans;
}

std::vector<Span> SeriesLedger::Refused() const {
  std::vector<Span> spans;
  std::ranges::remove_copy_if(open_, std::back_inserter(spans), IsQueued);
  return spans;
}

const Span* SeriesLedger::RefusedBefore(Time time) const {
  const Span* span = open_.Before(time);
  return span == nullptr || IsQueued(*span) ? nullptr : span;
}

void SeriesLedger::Restore(Span span) {
  SpanList& list = span.state <= State::kRefused ? open_ : closed_;
  list.Put(std::move(span));
}

void SeriesLedger::Enqueue(Span span) {
  span.is_pinned |= std::ranges::any_of(
      open_, [&](const Span& old) { return old.is_pinned && old.range.Overlaps(span.range); });
  for (Span& closed : closed_.Cut(span.range)) {
    if (closed.state == State::kLost) closed_.Put(std::move(closed));
  }
  open_.Put(std::move(span));
}

std::optional<State> SeriesLedger::Divert(Span rows, replication::CatchUp order) {
  const auto goes_first = [&](const Span& span) {
    return IsQueued(span) && (span.is_live || order == replication::CatchUp::kInOrder);
  };
  const bool must_wait =
      std::ranges::any_of(open_, goes_first) || (claimed_ && goes_first(*claimed_));
  const Span* last = open_.empty() || !open_.back().is_live ? nullptr : &open_.back();
  if (!must_wait && last == nullptr) return std::nullopt;

  rows.is_live = true;
  if (last != nullptr && last->range.before <= rows.range.after) {
    if (!must_wait && ShowsRefusedSeries(*last)) {
      rows.state = State::kRefused;
      rows.since = last->since;
    }
    if (rows.state == last->state) rows.range.after = last->range.before;
  }
  const State state = rows.state;
  open_.Put(std::move(rows));
  return state;
}

const Span& SeriesLedger::Claim(replication::CatchUp order) {
  return claimed_.emplace(std::move(open_.Cut(NextQueued(order)->range).front()));
}

void SeriesLedger::EndClaim(bool lets_live_rows_go) {
  const Time until = std::exchange(claimed_, std::nullopt)->range.before;
  if (!lets_live_rows_go) return;
  for (Span& span : Refused()) {
    if (std::exchange(span.is_live, false) && span.range.before <= until) {
      open_.Put(std::move(span));
    }
  }
}

void SeriesLedger::Record(Span span) {
  if (span.state > State::kRefused) return closed_.Put(std::move(span));
  std::vector<Span> newer = open_.Cut(span.range);
  open_.Put(std::move(span));
  for (Span& other : newer) {
    if (IsQueued(other)) open_.Put(std::move(other));
  }
}

uint64_t SeriesLedger::RefuseRowsAfter(Time time) {
  if (open_.empty()) return 0;
  Span rows = open_.back();
  const Span* refused = RefusedBefore(rows.range.after);
  if (!IsQueued(rows) || !rows.is_live || rows.since || rows.range.after < time ||
      refused == nullptr || !refused->is_live || !ShowsRefusedSeries(*refused)) {
    return 0;
  }
  rows.state = State::kRefused;
  rows.since = refused->since;
  rows.range.after = refused->range.before;
  open_.Put(rows);
  return rows.samples;
}

void SeriesLedger::Release(std::optional<Time> taken) {
  std::vector<Span> refused = Refused();
  // If live rows wait for the last span, they wait for all, which then arrive in order of time.
  const bool is_live = !refused.empty() && refused.back().is_live;
  for (Span& span : refused) {
    const bool has_taken = taken && span.range.Contains(*taken);
    span.state = State::kQueued;
    span.is_live = is_live;
    open_.Put(std::move(span));
    if (has_taken) open_.Cut(TimeRange::Closed(*taken, *taken));
  }
}

std::vector<Span> SeriesLedger::Close(const Span& closed) {
  std::vector<Span> result;
  for (const Span& open : std::vector<Span>(open_.begin(), open_.end())) {
    if (!open.range.Overlaps(closed.range)) continue;
    if (closed.state == State::kSkipped && !open.is_set_aside()) continue;
    for (const Span& span : open_.Cut(open.range.Intersect(closed.range))) {
      Span& added = result.emplace_back(closed);
      added.range = span.range;
      added.samples = span.samples;
      if (added.reason.empty()) added.reason = span.reason;
      closed_.Put(added);
    }
  }
  return result;
}

void SeriesLedger::Erase(TimeRange range) {
  open_.Cut(range);
  closed_.Cut(range);
  if (claimed_ && range.Contains(claimed_->range)) claimed_.reset();
}

bool SeriesLedger::DropIf(absl::FunctionRef<bool(const Span&)> is_chosen) {
  const size_t spans = open_.size();
  for (const Span& span : std::vector<Span>(open_.begin(), open_.end())) {
    if (is_chosen(span)) open_.Cut(span.range);
  }
  return open_.size() != spans;
}

bool SeriesLedger::Prune(Time time) {
  const size_t spans = closed_.size();
  for (const Span& span : std::vector<Span>(closed_.begin(), closed_.end())) {
    if (span.since < time) closed_.Cut(span.range);
  }
  return closed_.size() != spans;
}

}  // namespace gapless::forward
