#include "parent-svc/status_page/child_row.h"

#include <algorithm>

#include "common/admin/status.h"
#include "common/base/clock.h"

namespace gapless::status_page {

page::v1::ChildState StateOfChild(const replication::ChannelStatus& child) {
  if (child.other_shard) return page::v1::CHILD_STATE_OTHER_SHARD;
  if (!child.connected && (child.retired || child.ephemeral) && child.announcing)
    return page::v1::CHILD_STATE_CATCHING_UP;
  if (child.retired) return page::v1::CHILD_STATE_RETIRED;
  if (child.has_duplicate) return page::v1::CHILD_STATE_FAULTY;
  if (!child.connected) {
    if (child.counters.expected_by > WallNow()) return page::v1::CHILD_STATE_ON_SCHEDULE;
    return child.ephemeral ? page::v1::CHILD_STATE_ENDED : page::v1::CHILD_STATE_DISCONNECTED;
  }
  if (!child.counters.fault.empty()) return page::v1::CHILD_STATE_FAULTY;
  if (child.completion == 1) return page::v1::CHILD_STATE_UP_TO_DATE;
  if (child.deferred_for && child.deferred_for != GapReason::kAtSibling)
    return page::v1::CHILD_STATE_HELD_BACK;
  return child.paused ? page::v1::CHILD_STATE_PAUSED : page::v1::CHILD_STATE_CATCHING_UP;
}

std::optional<double> LagSeconds(const replication::ChannelStatus& child, Time now) {
  const page::v1::ChildState state = StateOfChild(child);
  if (!child.complete_until || state == page::v1::CHILD_STATE_OTHER_SHARD ||
      state == page::v1::CHILD_STATE_ENDED || state == page::v1::CHILD_STATE_RETIRED) {
    return std::nullopt;
  }
  const Millis lag = now + child.counters.clock_skew.value_or(Millis(0)) - *child.complete_until;
  return std::chrono::duration<double>(std::max(lag, Millis(0))).count();
}

void PutChildRow(const replication::ChannelStatus& child, const Labels& labels, Instant taken,
                 Time now, page::v1::ChildRow& out) {
  admin::PutReplicationStatus(child, taken, *out.mutable_replication());
  out.set_state(StateOfChild(child));
  if (const auto lag = LagSeconds(child, now)) out.set_lag_seconds(*lag);
  for (const Label label : labels) (*out.mutable_labels())[std::string(label.name)] = label.value;
}

}  // namespace gapless::status_page
