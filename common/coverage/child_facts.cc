#include "common/coverage/child_facts.h"

#include <algorithm>
#include <vector>

#include "common/query/gaps.h"
#include "common/replication/upstream.h"

namespace gapless::coverage {
namespace {

// For how long a sample may be on its way into the child's store, and how far clocks may disagree.
constexpr Millis kSettlingTime = std::chrono::minutes(1);
// These bound the time at the store's lock. Later silences get no reason.
constexpr size_t kMaxExplainedDays = 4000;
constexpr size_t kMaxOffSpans = 1000;

// The status does not have --send-interval. A child gathers rows for at most this long before
// hanging up costs it less: see LinkPolicy::IsHangingUpCheaper.
Millis LongestGathering(const store::ChildStore& child) {
  return std::chrono::hours(2) +
         std::chrono::seconds(70) * static_cast<int64_t>(child.catalog().part_count());
}

// A seal that cannot be read leaves its silences without a reason.
std::vector<TimeRange> OffSpansOf(const store::ChildStore& child, TimeRange range) {
  std::vector<TimeRange> spans;
  if (!child.state().upstream) {
    spans = DowntimesOf(child.store_state().runs,
                        range.Intersect({child.extent().after, kAllTime.before}));
  } else if (const auto seals =
                 child.seals().Read(range, kMaxExplainedDays, /*wants_tallies=*/false);
             seals.ok()) {
    for (const Seal& seal : *seals) {
      if (spans.size() < kMaxOffSpans) spans.insert(spans.end(), seal.off.begin(), seal.off.end());
    }
  }
  spans.resize(std::min(spans.size(), kMaxOffSpans));
  return spans;
}

// All that is known of a child as a whole. Where two facts overlap, the later one here shows.
Causes ExplainChild(const store::ChildStore& child, TimeRange range, Time heard_until,
                    bool is_up_to_date) {
  Causes causes;
  for (const TimeRange off : OffSpansOf(child, range))
    causes.Set(off, {State::kSilent, Reason::kChildOff});
  causes.Set({heard_until, kAllTime.before},
             {State::kUnknown, is_up_to_date ? Reason::kTooRecent : Reason::kNotHeard});
  if (replication::IsRetired(child)) {
    causes.Set({child.state().decisions.retirement.decided, kAllTime.before},
               {State::kNotCollected, Reason::kRetired});
  }
  for (const auto& [span, dropped] : child.state().dropped) {
    if (dropped.reason == GapReason::kExpired) causes.Set(span, Cause::Of(dropped.reason));
  }
  for (const auto& [span, reason] : query::NamelessGapsOf(child, kAllTime)) {
    causes.Set(span, Cause::Of(reason));
  }
  return causes;
}

// How far a copy that is away or behind has been told of the child's samples.
Time HeardOfCopy(const store::ChildStore& child, const replication::ChannelStatus* status,
                 Time now) {
  const store::Progress& progress = child.replica().progress();
  Time until = replication::HeardUntil(child);
  // A sample from the future says nothing of the time since the child was last heard.
  if (until > now + kSettlingTime) until = std::min(now, child.state().upstream->contact.time);
  // What a parent in between holds back is in no ledger here, and shows only in the status.
  if (status != nullptr && status->complete_until && status->pending_seconds == 0 &&
      !progress.deferral && progress.withheld.empty()) {
    until = std::min(until, *status->complete_until);
  }
  return until;
}

}  // namespace

ChildFacts ChildFacts::Of(const store::ChildStore& child, const replication::NodeStatus& node,
                          TimeRange asked, Time now) {
  const replication::ChannelStatus* const status = node.FindChild(child.name());
  if (status != nullptr) now += status->counters.clock_skew.value_or(Millis(0));
  const bool is_copy = child.state().upstream.has_value();
  const bool is_up_to_date =
      !is_copy || (status != nullptr && status->connected && status->completion == 1);
  const Time newest = is_copy ? child.replica().progress().announced_until : child.extent().before;
  const Time settled = now - (is_copy ? LongestGathering(child) : kSettlingTime);

  ChildFacts facts{.range = asked};
  facts.heard_until = is_up_to_date ? std::clamp(newest, settled, now + kSettlingTime)
                                    : HeardOfCopy(child, status, now);
  facts.causes = ExplainChild(child, asked, facts.heard_until, is_up_to_date);

  TimeRange known = child.extent();
  for (const auto& [span, cause] : facts.causes) {
    if (span.before < kAllTime.before && !cause.is_absence()) known = known.Hull(span);
  }
  if (asked.after <= kAllTime.after && !known.empty()) facts.range.after = known.after;
  if (asked.before >= kAllTime.before) {
    facts.range.before = std::max(known.before, is_up_to_date ? facts.heard_until : now);
  }
  if (node.has_unheard_sibling) {
    for (const TimeRange rest : facts.causes.Holes(kAllTime))
      facts.causes.Set(rest, {State::kUnknown, Reason::kSiblingNotHeard});
  }
  return facts;
}

}  // namespace gapless::coverage
