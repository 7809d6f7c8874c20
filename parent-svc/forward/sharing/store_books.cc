#include "parent-svc/forward/sharing/store_books.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/replication/protocol.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"
#include "common/store/samples/fingerprints.h"
#include "parent-svc/forward/series_reader.h"

namespace gapless::forward {
namespace {

// Without a window for late samples, Prometheus takes nothing that is older than its newest by
// more.
constexpr Millis kOrderedPast = std::chrono::hours(1);
// The forwarder mostly hears of a change at once.
constexpr Millis kWaitForForwarder = std::chrono::seconds(1);
constexpr Millis kPollPause{5};
// Measuring reads blocks with the store locked.
constexpr Millis kLongestTurn{5};

Time EvictedUntil(const store::ChildStore& child) {
  return std::max(child.state().evicted_until, child.state().retained_evicted_until);
}

// Of one series. It decides how many series share a request.
uint64_t EstimateSamples(const store::Part& part, TimeRange range) {
  const double per_series = static_cast<double>(part.sealed_samples() + part.head_samples()) /
                            static_cast<double>(part.dimensions().size());
  return static_cast<uint64_t>(std::ceil(
      per_series * (std::chrono::duration<double>(range.length()) / part.held().length())));
}

bool IsAnyQueued(const Span& span) { return span.state == Span::State::kQueued; }
bool IsMovable(const Span& span) { return span.is_movable(); }

}  // namespace

bool StoreBooks::HasHeardOf(const store::ChildStore* own, const Glimpse& glimpse) {
  if (own == nullptr) return false;
  const store::Upstream& upstream = replication::UpstreamOf(*own);
  return !upstream.rewind && !upstream.runs.empty() && upstream.runs.back().id == glimpse.run &&
         own->replica().progress().complete_revision >= glimpse.revision;
}

// The forwarder is always a little behind. So it is held against the glimpse of the survey before.
absl::StatusOr<Books::Survey> StoreBooks::TakeSurvey() {
  Survey survey;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, own_.Read());
    for (auto& [name, glimpse] : glimpses_) {
      const store::ChildStore* own = view.Find(name);
      Progress& progress = survey[name] = std::move(glimpse.progress);
      if (!HasHeardOf(own, glimpse)) continue;
      progress.passed_until = own->catalog().pending_after().value_or(kAllTime.before);
    }
  }
  for (auto& [name, progress] : survey) {
    progress.passed_until = std::min(progress.passed_until, ledger_.QueuedAfter(name));
  }

  glimpses_.clear();
  const Millis retention = longest_retention_();
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, parent_.Read());
  for (const auto& [name, child] : view.children()) {
    if (replication::UpstreamOf(child).forgotten) continue;
    Progress progress{.is_owned = shard_.Owns(name),
                      .heard = child.replica().progress().seen_revision,
                      .extent = child.extent(),
                      .expired_until = ExpiredUntil(view.store_state().retention_time, retention)};
    progress.mends = mends_ && progress.is_owned;
    for (const auto& [sibling, mark] : child.state().siblings) {
      if (mark.revision > Revision{0} && mark.awaited.empty()) {
        progress.copied.push_back(mark.store_id);
      }
    }
    survey.try_emplace(name, progress);
    glimpses_[name] = {view.store_state().runs.back().id, child.last_change(), std::move(progress)};
  }
  std::erase_if(survey, [&](const auto& entry) { return !glimpses_.contains(entry.first); });
  return survey;
}

absl::StatusOr<std::vector<Fingerprint>> StoreBooks::Measure(const std::string& child,
                                                             std::span<const TimeRange> ranges) {
  std::vector<Fingerprint> sums(ranges.size());
  if (ranges.empty()) return sums;
  const auto is_concerned = [&](TimeRange held) {
    return std::ranges::any_of(ranges, [&](TimeRange range) { return range.Overlaps(held); });
  };
  store::PartCursor cursor({.child = child, .filter = [&](const store::Summary& parts) {
                              return is_concerned(parts.held);
                            }});
  absl::Status status;
  std::optional<Instant> turn_end;
  size_t next = 0;  // Of the ranges, for the part at hand.
  std::optional<PartId> at_hand;
  const auto visit = [&](const store::ChildStore& store, const store::Part* part) {
    using enum store::PartCursor::Step;
    if (part == nullptr) {
      evicted_when_measured_ = {child, EvictedUntil(store)};
      return kNext;
    }
    if (std::exchange(at_hand, part->id()) != part->id()) next = 0;
    const std::string_view chart = part->chart().labels.packed();
    // An odd factor loses no bit. The seed keeps a chart's labels apart from a dimension's.
    const uint64_t factor = XXH3_64bits_withSeed(chart.data(), chart.size(), 1) | 1;
    for (; next < ranges.size(); ++next) {
      if (!ranges[next].Overlaps(part->held())) continue;
      const Instant now = MonotonicNow();
      if (!turn_end) turn_end = now + kLongestTurn;
      if (now > *turn_end) return kStop;
      const absl::StatusOr<Fingerprint> held = store::FingerprintOf(store, *part, ranges[next]);
      status = held.status();
      if (!status.ok()) return kStop;
      sums[next] += {held->samples, held->hash * factor};
    }
    return kNext;
  };
  while (!cursor.is_at_end()) {
    if (is_cancelled_) return absl::CancelledError("the service is stopping");
    turn_end.reset();
    GAPLESS_RETURN_IF_ERROR(cursor.Walk(parent_, visit));
    GAPLESS_RETURN_IF_ERROR(status);
  }
  return sums;
}

absl::StatusOr<Spans> StoreBooks::Wanted(const std::string& child) {
  Glimpse glimpse;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, parent_.Read());
    const store::ChildStore* held = view.Find(child);
    if (held == nullptr) return absl::NotFoundError("the child is gone");
    glimpse = {view.store_state().runs.back().id, held->last_change()};
  }
  for (const Instant end = MonotonicNow() + kWaitForForwarder;;) {
    {
      GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, own_.Read());
      if (HasHeardOf(view.Find(child), glimpse)) break;
    }
    if (is_cancelled_ || MonotonicNow() >= end) {
      return absl::UnavailableError("the forwarder is behind");
    }
    std::this_thread::sleep_for(kPollPause);
  }
  Spans wanted;
  GAPLESS_RETURN_IF_ERROR(store::ForEachPart(
      own_, {.child = child, .filter = &store::Summary::is_pending}, [&](const store::Part& part) {
        for (const auto& span : part.ledger().wanted()) Include(span.range, wanted);
      }));
  // What --max-disk has removed since it was measured may never have been sent.
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, parent_.Read());
  const store::ChildStore* held = view.Find(child);
  const auto [measured, evicted_until] = std::exchange(evicted_when_measured_, {});
  if (held != nullptr && measured == child) Include({evicted_until, EvictedUntil(*held)}, wanted);
  return wanted;
}

absl::Status StoreBooks::Enqueue(const std::string& child, const Spans& spans, Urgency urgency) {
  Time ordered_after = kAllTime.before;
  Spans evicted;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, parent_.Read());
    const store::ChildStore* held = view.Find(child);
    if (held == nullptr) return absl::OkStatus();
    if (urgency == Urgency::kBeforeLiveRows) {
      ordered_after = std::min(held->extent().before, WallNow()) - kOrderedPast;
    }
    for (const auto& span : spans.Within({kAllTime.after, held->state().evicted_until})) {
      evicted.Set(span.range, true);
    }
  }
  const auto enqueue = [&](const store::Part& part, TimeRange range, bool is_live) {
    if (range.empty()) return;
    for (const store::Dimension& dimension : part.dimensions()) {
      if (IsStandIn(dimension.labels)) continue;
      ledger_.Enqueue({child, {part.chart().labels, dimension.labels}},
                      {.range = range,
                       .samples = EstimateSamples(part, range),
                       .is_live = is_live,
                       .is_pinned = urgency == Urgency::kPinned});
    }
  };
  const auto overlaps = [&](const store::Summary& parts) { return spans.Overlaps(parts.held); };
  GAPLESS_RETURN_IF_ERROR(store::ForEachPart(
      parent_, {.child = child, .filter = overlaps}, [&](const store::Part& part) {
        if (spans.Overlaps(part.held())) metadata_.Note(part.chart());
        for (const auto& span : spans.Within(part.held())) {
          enqueue(part, span.range.Intersect({kAllTime.after, ordered_after}), /*is_live=*/false);
          enqueue(part, span.range.Intersect({ordered_after, kAllTime.before}), /*is_live=*/true);
        }
      }));
  // While this parent stood by, that was no loss of its own.
  for (const auto& span : evicted) {
    ledger_.Add({child}, {{.range = span.range,
                           .state = Span::State::kLost,
                           .reason = std::string(Explain(GapReason::kEvicted))}});
  }
  return absl::OkStatus();
}

std::map<std::string, Books::Page> StoreBooks::ReadPages() {
  std::map<std::string, Page> pages;
  for (const ReceiverLedger::ChildStats& child : ledger_.stats().children) {
    Page& page = pages[child.counts.name()];
    for (const store::v1::ForwardRange& range : child.counts.unconfirmed()) {
      Include({replication::ClampedTime(range.after()), replication::ClampedTime(range.before())},
              page.unconfirmed);
    }
    if (child.counts.has_known_after()) {
      page.known_after = replication::ClampedTime(child.counts.known_after());
    }
  }
  return pages;
}

void StoreBooks::WritePage(const std::string& child, const Page& page) {
  ledger_.EditChild(child, [&](store::v1::ForwardChild& stored) {
    stored.clear_unconfirmed();
    for (const auto& span : page.unconfirmed) {
      store::v1::ForwardRange& range = *stored.add_unconfirmed();
      range.set_after(ToUnixMillis(span.range.after));
      range.set_before(ToUnixMillis(span.range.before));
    }
    stored.set_known_after(ToUnixMillis(page.known_after));
  });
}

Spans StoreBooks::QueuedIf(const std::string& child, bool (*is_chosen)(const Span&)) const {
  Spans spans;
  if (ledger_.QueuedAfter(child) == kAllTime.before) return spans;
  ledger_.Visit({child}, [&](const SeriesKey& series, const SeriesLedger& ledger) {
    if (series.child != child) return false;
    for (const Span& span : ledger.Spans()) {
      if (is_chosen(span)) Include(span.range, spans);
    }
    return true;
  });
  return spans;
}

Spans StoreBooks::Queued(const std::string& child) { return QueuedIf(child, IsAnyQueued); }

Spans StoreBooks::Movable(const std::string& child) { return QueuedIf(child, IsMovable); }

void StoreBooks::Dequeue(const std::string& child, const Spans& spans) {
  if (spans.empty()) return;
  for (const SeriesKey& series : ledger_.SeriesOf(child)) {
    ledger_.DropIf(series, [&](const Span& span) {
      return span.is_movable() && spans.Holes(span.range).empty();
    });
  }
}

absl::Status QueueUnconfirmed(Books& books) {
  for (auto& [child, page] : books.ReadPages()) {
    if (page.unconfirmed.empty()) continue;
    GAPLESS_RETURN_IF_ERROR(
        books.Enqueue(child, std::exchange(page.unconfirmed, {}), Books::Urgency::kBeforeLiveRows));
    books.WritePage(child, page);
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
