#include "common/seals/shortfalls.h"

#include <algorithm>

#include "common/model/coarse_spans.h"
#include "common/query/gaps.h"
#include "common/seals/tally.h"
#include "common/store/part_cursor.h"

namespace gapless::seals {
namespace {

// Of one group. Past it, the nearest are joined.
constexpr size_t kMaxListedSpans = 64;

}  // namespace

absl::Status Shortfalls::Add(store::Store& store, const std::string& child, TimeRange range) {
  const auto note = [&](TimeRange span, GapReason reason, Spans& spans) {
    if (reason == GapReason::kExpired) {
      spans.expired_until = std::max(spans.expired_until, span.before);
    } else {
      AddCoarsely(span.Intersect(range), spans.listed, kMaxListedSpans);
    }
    if (reason == GapReason::kExpired || reason == GapReason::kEvicted ||
        reason == GapReason::kTooOld) {
      removed_until_ = std::max(removed_until_, span.before);
    }
    if (IsOfFormerLife(reason)) doubted_until_ = std::max(doubted_until_, span.before);
  };
  const auto visit = [&](const store::ChildStore& child_store, const store::Part* part) {
    if (part == nullptr) {
      for (const auto& [span, dropped] : child_store.state().dropped) {
        note(span, dropped.reason, nameless_);
      }
      for (const auto& [span, reason] : query::NamelessGapsOf(child_store, range)) {
        note(span, reason, nameless_);
      }
      return store::PartCursor::Step::kNext;
    }
    Spans& spans = of_groups_[GroupOf(part->chart().labels)];
    for (const auto& [span, reason] : part->ledger().Gaps(kAllTime)) note(span, reason, spans);
    for (const auto& [span, reason] : part->ledger().absent().Within(range)) {
      if (reason == GapReason::kDamaged) AddCoarsely(span, spans.damaged, kMaxListedSpans);
    }
    note({kAllTime.after, part->thinning().until}, GapReason::kExpired, spans);
    if (const auto& doubted = part->ledger().doubted(); !doubted.empty()) {
      doubted_until_ = std::max(doubted_until_, doubted.back().range.before);
    }
    return store::PartCursor::Step::kNext;
  };
  const auto lacks_something = [&](const store::Summary& parts) {
    return parts.extent.Overlaps(range) && (parts.has_gaps || parts.removed_until > range.after);
  };
  return store::PartCursor({child, lacks_something}).Walk(store, visit);
}

bool Shortfalls::Touch(uint16_t group, TimeRange span) const {
  const auto touch = [&](const Spans& spans) {
    return spans.expired_until > span.after || spans.listed.Overlaps(span);
  };
  const auto own = of_groups_.find(group);
  return touch(nameless_) || (own != of_groups_.end() && touch(own->second));
}

bool Shortfalls::Touch(TimeRange span) const {
  return removed_until_ > span.after || Listed().Overlaps(span);
}

bool Shortfalls::IsDamaged(uint16_t group, TimeRange span) const {
  const auto own = of_groups_.find(group);
  return own != of_groups_.end() && own->second.damaged.Overlaps(span);
}

IntervalMap<bool> Shortfalls::Listed() const {
  IntervalMap<bool> all = nameless_.listed;
  for (const auto& [group, spans] : of_groups_) {
    for (const auto& span : spans.listed) AddCoarsely(span.range, all, kMaxListedSpans);
  }
  return all;
}

IntervalMap<bool> Shortfalls::Listed(uint16_t group) const {
  IntervalMap<bool> all = nameless_.listed;
  if (const auto own = of_groups_.find(group); own != of_groups_.end()) {
    for (const auto& span : own->second.listed) AddCoarsely(span.range, all, kMaxListedSpans);
  }
  return all;
}

}  // namespace gapless::seals
