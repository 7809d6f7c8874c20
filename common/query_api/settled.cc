#include "common/query_api/settled.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/query_api/child_lacks.h"
#include "common/replication/presence_board.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"

namespace gapless::query_api {
namespace {

// A dead link passes for idle for about four minutes, and for ten more if a message is under way.
constexpr Millis kUnnoticedLoss = std::chrono::minutes(15);

Time SettledUntil(const store::ChildStore& child,
                  const std::optional<replication::Presence>& presence,
                  const replication::ChannelStatus* status, Time now) {
  Time until = std::min(now, child.catalog().pending_after().value_or(now));
  ForEachLackOf(child, presence, /*only_priority=*/false, now, [&](Lack lack, TimeRange span) {
    const coverage::State state = lack.state();
    if (!span.empty() && (state == coverage::State::kPending || state == coverage::State::kUnknown))
      until = std::min(until, span.after);
  });
  if (!presence || presence->away) return until;

  // A link that has just died still passes for connected, so only what was heard counts.
  Time heard = replication::HeardUntil(child);
  if (status != nullptr && status->connected && status->counters.last_contact) {
    const Millis skew = status->counters.clock_skew.value_or(Millis(0));
    const Time contact = *status->counters.last_contact + std::min(skew, Millis(0));
    // Through other parents that is the contact with the last of them, not with the child.
    const auto relays = std::ssize(replication::UpstreamOf(child).path) - 1;
    heard = std::min(contact, std::max(heard, contact - relays * kUnnoticedLoss));
  }
  return std::min(until, heard);
}

}  // namespace

absl::StatusOr<Settled> FindSettled(const Fleet& fleet, const replication::NodeStatus& status,
                                    const std::string& only_child, Time now) {
  const replication::PresenceBoard::Unheard unheard = fleet.board.unheard();
  size_t absent_sites = unheard.sites->size();
  Settled settled{.until = now};
  const auto visit = [&](const store::ChildStore& child, const store::Part* /*part*/) {
    const std::string& name = child.name();
    if (std::ranges::binary_search(*unheard.sites, name)) --absent_sites;
    if (!replication::UpstreamOf(child).forgotten && fleet.shard.Owns(name)) {
      const Time until = unheard.has_sibling ? kAllTime.after
                                             : SettledUntil(child, fleet.board.Of(name),
                                                            status.FindChild(name), now);
      const TimeRange extent = child.extent();
      settled.children.push_back(
          {name, extent.empty() ? std::nullopt : std::optional(extent.first()), until});
      settled.until = std::min(settled.until, until);
    }
    return store::PartCursor::Step::kSkipChild;
  };
  GAPLESS_RETURN_IF_ERROR(store::PartCursor({.child = only_child}).Walk(fleet.store, visit));
  const bool lacks_children = only_child.empty() && unheard.unreached.count + absent_sites > 0;
  // A parent that is only dialled has no child until the first one calls.
  if (lacks_children || settled.children.empty()) settled.until = kAllTime.after;
  return settled;
}

}  // namespace gapless::query_api
