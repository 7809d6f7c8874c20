#include "common/query_api/child_lacks.h"

#include <algorithm>
#include <utility>

#include "common/model/absence.h"
#include "common/replication/ephemeral.h"
#include "common/replication/upstream.h"

namespace gapless::query_api {
namespace {

using replication::Presence;

// The last contact is saved once a minute, and clocks disagree.
constexpr Millis kContactSlack = std::chrono::minutes(2);
// Rows that are no older are on their way even from a child that gathers none.
constexpr Millis kHealthyLag = std::chrono::seconds(2);
// For a round of --send-interval to cross a thin link.
constexpr Millis kRoundSlack = std::chrono::minutes(1);

// A sample from the future says nothing of the time since the child was last heard.
Time HeardOfAway(const store::ChildStore& child, Time last_contact) {
  const Time announced = child.replica().progress().announced_until;
  const Time heard = replication::HeardUntil(child);
  const bool is_from_future =
      heard == announced && last_contact != Time() && heard > last_contact + kContactSlack;
  return is_from_future ? last_contact : heard;
}

void VisitAway(const store::ChildStore& child, const std::optional<Presence>& presence, Time now,
               absl::FunctionRef<void(Lack, TimeRange)> visit) {
  const store::Contact& saved = replication::UpstreamOf(child).contact;
  const auto [last_contact, expected_by] =
      presence && presence->away
          ? std::pair(presence->away->last_contact, presence->away->expected_by)
          : std::pair(saved.time, saved.expected_by);
  const bool has_ended =
      replication::IsEphemeral(child.state().labels) &&
      HasOutlastedPatience({last_contact, expected_by, replication::HeardUntil(child)}, now);
  if (has_ended || replication::IsRetired(child)) {
    if (presence && presence->is_announcing)
      visit({Lack::Kind::kAnnouncing}, {presence->known_until(), now});
    return;
  }
  Time heard = HeardOfAway(child, last_contact);
  // The parent below may know more than the last contact tells, from its siblings.
  if (presence && presence->heard_until)
    heard = std::min(replication::HeardUntil(child), *presence->heard_until);
  visit({Lack::Kind::kAway}, {heard, now});
}

}  // namespace

void ForEachLackOf(const store::ChildStore& child, const std::optional<Presence>& presence,
                   bool only_priority, Time now, absl::FunctionRef<void(Lack, TimeRange)> visit) {
  for (const auto& [span, dropped] : child.state().dropped) {
    if (dropped.reason != GapReason::kExpired) visit(Lack::Of(dropped.reason), span);
  }
  if (!child.state().upstream) return;
  const store::Progress& progress = child.replica().progress();
  const bool is_away = !presence || presence->away;

  // What is held back goes on growing, unless the child is gone for good.
  const Time end = is_away && replication::IsRetired(child)
                       ? child.state().decisions.retirement.decided
                       : std::max(now, child.extent().before);
  if (!progress.withheld.empty()) {
    visit(Lack::Of(GapReason::kSeriesLimit),
          {progress.withheld.after, std::max(end, progress.withheld.before)});
  }
  if (const TimeRange awaited = child.AwaitedSpan(); !awaited.empty())
    visit(Lack::Of(GapReason::kAtSibling), awaited);
  // What only a sibling has told of is in no ledger, and is not copied from below the cap's floor.
  const Time declined = std::min(child.state().evicted_until, replication::HeardUntil(child));
  if (declined > progress.announced_until)
    visit(Lack::Of(GapReason::kTooOld), {progress.announced_until, declined});
  Time deferred_after = kAllTime.before;
  if (progress.deferral && !only_priority) {
    deferred_after = progress.deferral->after;
    visit(Lack::Of(progress.deferral->reason), {deferred_after, end});
  }
  if (presence && presence->lacks_series_after && !only_priority) {
    deferred_after = std::min(deferred_after, *presence->lacks_series_after);
    visit(Lack::Of(presence->deferred_for.value_or(GapReason::kSeriesLimit)),
          {*presence->lacks_series_after, end});
  }

  if (!presence || presence->away) return VisitAway(child, presence, now, visit);
  const Time listed_after = std::min(now, deferred_after);
  if (presence->heard_until) {
    visit({Lack::Kind::kAnnouncing}, {*presence->heard_until, listed_after});
  } else if (presence->send_interval > Millis(0)) {
    // The last round brought the newest sample, unless it had none.
    const Time earliest_round = now - presence->send_interval - kRoundSlack;
    // That of priority series shows only in the extent, which a sibling may have moved.
    const bool is_extent_sure = progress.deferral && child.state().siblings.empty();
    const Time newest = is_extent_sure ? child.extent().before : replication::HeardUntil(child);
    const Time after =
        newest > now + kHealthyLag ? earliest_round : std::max(newest, earliest_round);
    if (after < now - kHealthyLag) visit({Lack::Kind::kGathering}, {after, listed_after});
  }
}

}  // namespace gapless::query_api
