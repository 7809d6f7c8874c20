#include "common/admin/status.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/admin/fields.h"
#include "common/base/clock.h"
#include "common/base/units.h"

namespace gapless::admin {
namespace {

constexpr size_t kMaxListedPeers = 1000;

void PutWorstFirst(const std::vector<replication::ChannelStatus>& statuses, Instant now,
                   google::protobuf::RepeatedPtrField<v1::ReplicationStatus>& out) {
  std::vector<const replication::ChannelStatus*> order;
  order.reserve(statuses.size());
  for (const replication::ChannelStatus& status : statuses) order.push_back(&status);
  std::ranges::stable_sort(order, {}, [](const replication::ChannelStatus* status) {
    return std::tuple(status->other_shard || status->standby || status->retired,
                      status->ephemeral && !status->connected, status->connected,
                      status->completion);
  });
  order.resize(std::min(order.size(), kMaxListedPeers));
  for (const replication::ChannelStatus* status : order)
    PutReplicationStatus(*status, now, *out.Add());
}

void PutSibling(const replication::SiblingStatus& sibling, v1::SiblingStatus& out) {
  out.set_name(sibling.name);
  out.set_address(sibling.address);
  out.set_connected(sibling.connected);
  out.set_children(sibling.children);
  out.set_queue_size(sibling.queue_size);
  out.set_samples(sibling.samples);
  out.set_bytes(sibling.bytes);
  out.set_conflicts(sibling.conflicts);
  out.set_lacks_deletions(sibling.lacks_deletions);
}

}  // namespace

void PutReplicationStatus(const replication::ChannelStatus& status, Instant now,
                          v1::ReplicationStatus& out) {
  const replication::ChannelCounters& counters = status.counters;
  out.set_child(status.child);
  out.set_peer(counters.peer);
  out.set_address(counters.address);
  out.set_connected(status.connected);
  if (status.completion) out.set_completion(*status.completion);
  out.set_queue_size(status.queue_size);
  if (status.pending_seconds) out.set_pending_chart_seconds(*status.pending_seconds);
  if (status.connected && status.completion != 1) {
    out.set_backfill_samples_per_second(counters.backfill_samples.PerSecond(now));
    out.set_backfill_bytes_per_second(counters.backfill_bytes.PerSecond(now));
  }
  if (status.time_left_seconds) PutSeconds(*status.time_left_seconds, *out.mutable_time_left());
  if (status.complete_until) PutTime(*status.complete_until, *out.mutable_complete_until());
  if (counters.last_contact) PutTime(*counters.last_contact, *out.mutable_last_contact());
  if (status.downstream_lag_seconds) {
    PutSeconds(*status.downstream_lag_seconds, *out.mutable_downstream_lag());
  }
  if (counters.clock_skew) {
    PutSeconds(std::chrono::duration<double>(*counters.clock_skew).count(),
               *out.mutable_clock_skew());
  }
  out.set_paused(status.paused);
  out.set_other_shard(status.other_shard);
  out.set_standby(status.standby);
  out.set_ephemeral(status.ephemeral);
  if (status.deferred_for) out.set_deferred_for(static_cast<v1::GapReason>(*status.deferred_for));
  if (counters.expected_by != Time() && !status.connected) {
    PutTime(counters.expected_by, *out.mutable_expected_by());
  }
  out.set_announcing(status.announcing);
  out.set_retired(status.retired);
  out.set_lacks_deletions(status.lacks_deletions);
  out.mutable_copied_by()->Add(status.copied_by.begin(), status.copied_by.end());
  out.set_compressed(status.compressed);
  out.set_fault(replication::PeerText(counters.fault));
}

void PutPeers(const replication::NodeStatus& status, v1::GetStatusResponse& response) {
  PutWorstFirst(status.children, status.taken, *response.mutable_children());
  PutWorstFirst(status.parents, status.taken, *response.mutable_parents());
  for (const replication::SiblingStatus& sibling : status.siblings) {
    PutSibling(sibling, *response.add_siblings());
  }
  response.set_metered(status.link.is_metered);
  if (status.link.budget_bytes) response.set_budget_available_bytes(*status.link.budget_bytes);
}

void PutStoreStatus(const store::StoreStats& stats,
                    const maintenance::HousekeepingStats& housekeeping, v1::StoreStatus& out) {
  out.set_id(absl::StrFormat("%016x", Raw(stats.store_id)));
  out.set_run_id(absl::StrFormat("%016x", Raw(stats.run_id)));
  out.set_revision(Raw(stats.revision));
  out.set_disk_bytes(housekeeping.disk_bytes);
  out.set_charts(stats.charts);
  out.set_series(stats.series);
  out.set_read_only(stats.is_read_only);
  const maintenance::Limits& limits = housekeeping.limits.wanted;
  const RetentionPolicy& policy = limits.retention.policies().front();
  if (policy.usual != Millis(0)) {
    PutSeconds(std::chrono::duration<double>(policy.usual).count(), *out.mutable_retention());
  }
  for (const RetentionRule& rule : policy.rules) {
    out.add_retain(rule.text + "=" + FormatDuration(rule.duration));
  }
  out.set_max_disk_bytes(limits.max_disk_bytes);
  if (const auto& pending = housekeeping.pending_removal) {
    v1::PendingRemoval& removal = *out.mutable_pending_removal();
    removal.set_samples(pending->samples);
    removal.set_bytes(pending->bytes);
    PutTime(WallNow() + pending->due_in, *removal.mutable_due());
  }
  const absl::Status& fault = stats.fault.ok() || stats.is_read_only ? stats.damage : stats.fault;
  out.set_fault(replication::PeerText(MessageOf(fault)));
  out.set_last_repair(replication::PeerText(stats.repairs.last));
}

void PutScrubStatus(const scrub::ScrubStats& scrub, v1::StoreStatus& store) {
  if (scrub.interval == Millis(0)) return;
  v1::ScrubStatus& out = *store.mutable_scrub();
  PutSeconds(std::chrono::duration<double>(scrub.interval).count(), *out.mutable_interval());
  if (scrub.last_finished) PutTime(*scrub.last_finished, *out.mutable_last_finished());
  out.set_samples(scrub.samples);
  out.set_mismatches(scrub.mismatches);
  out.set_corrected_samples(scrub.corrected_samples);
  out.set_flaw_count(scrub.flaw_count);
  for (const auto& [child, span] : scrub.flaws) {
    v1::ScrubStatus::Flaw& flaw = *out.add_flaws();
    flaw.set_child(child);
    PutTime(span.after, *flaw.mutable_after());
    PutTime(span.before, *flaw.mutable_before());
  }
}

}  // namespace gapless::admin
