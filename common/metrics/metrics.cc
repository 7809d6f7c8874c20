#include "common/metrics/metrics.h"

#include "common/base/version.h"
#include "common/process/process_stats.h"

namespace gapless::metrics {
namespace {

using LabelList = MetricsPage::LabelList;

LabelList With(LabelList labels, std::string name, std::string_view value) {
  labels.emplace_back(std::move(name), value);
  return labels;
}

std::optional<double> UnixSeconds(std::optional<Time> time) {
  if (!time) return std::nullopt;
  return std::chrono::duration<double>(time->time_since_epoch()).count();
}

void AddEitherSide(const replication::ChannelStatus& status, const LabelList& labels,
                   MetricsPage& page) {
  page.Add("gapless_replication_completion_ratio",
           "How far this catch-up has come, in chart-time. 1 only when nothing is pending.", labels,
           status.completion);
  page.Add("gapless_replication_queue_size", "Range requests that wait or are in flight.", labels,
           status.queue_size);
  page.Add("gapless_replication_connected", "Whether the peer is connected.", labels,
           status.connected);
  page.Add(
      "gapless_replication_deferred",
      "Whether the child holds back all but its priority series, by --metered or --link-budget.",
      labels, status.deferred_for && status.deferred_for != GapReason::kAtSibling);
  page.Add("gapless_replication_lacks_deletions",
           "Whether the peer has yet to confirm a deletion of the child's samples.", labels,
           status.lacks_deletions);
  if (const Time by = status.counters.expected_by; by != Time() && !status.connected) {
    page.Add("gapless_replication_expected_by_timestamp_seconds",
             "The child is away by its schedule, and is to be back by this time.", labels,
             UnixSeconds(by));
  }
  page.Add("gapless_replication_buffer_used_ratio", "How full the send or the receive buffer is.",
           labels, status.buffer_used_ratio);
  for (const auto& [lane, name] : kLaneNames) {
    page.Add("gapless_replication_samples_total", "Samples sent or received.",
             With(labels, "path", name), status.counters.samples.at(Raw(lane)));
    page.Add("gapless_replication_bytes_total", "Bytes of batches sent or received, as compressed.",
             With(labels, "path", name), status.counters.bytes.at(Raw(lane)));
  }
  for (size_t i = 0; i < replication::kDisconnectReasonNames.size(); ++i) {
    page.Add("gapless_replication_disconnects_total", "Streams that have ended.",
             With(labels, "reason", replication::kDisconnectReasonNames.at(i)),
             status.counters.disconnects.at(i));
  }
}

void AddReceiver(const replication::ChannelStatus& status, const LabelList& labels,
                 MetricsPage& page) {
  page.Add("gapless_replication_complete_until_timestamp_seconds",
           "Nothing is pending before this time.", labels, UnixSeconds(status.complete_until));
  page.Add("gapless_replication_time_left_seconds", "How long this catch-up will still take.",
           labels, status.time_left_seconds);
  if (status.counters.clock_skew) {
    page.Add("gapless_replication_clock_skew_seconds", "The source's clock minus this machine's.",
             labels, std::chrono::duration<double>(*status.counters.clock_skew).count());
  }
  page.Add("gapless_replication_lost_ranges_total", "Spans of charts that were lost at the source.",
           labels, status.counters.lost_ranges);
  page.Add("gapless_replication_last_loss_timestamp_seconds",
           "When a span was last found to be lost at the source.", labels,
           UnixSeconds(status.counters.last_loss));
  page.Add("gapless_replication_ephemeral", "Whether the child is expected to go away for good.",
           labels, status.ephemeral);
  page.Add("gapless_replication_pending_chart_seconds",
           "The pending spans of all charts, added up.", labels, status.pending_seconds);
  page.Add("gapless_replication_paused", "Whether backfill is paused.", labels, status.paused);
  page.Add("gapless_replication_duplicate_name", "Whether a second child of this name is refused.",
           labels, status.has_duplicate);
  page.Add("gapless_replication_conflicts_total",
           "Samples refused because the series has another value at their time.", labels,
           status.counters.conflicts);
  page.Add("gapless_replication_series_limit_refusals_total",
           "Times that new series of the child were made to wait at --max-series.", labels,
           status.counters.series_refusals);
  page.Add("gapless_replication_active_series",
           "The child's series that have a sample in the last 15 minutes, and have not ended.",
           labels, status.active_series);
  page.Add("gapless_replication_max_series", "The limit on the child's active series.", labels,
           status.max_series);
}

void AddSibling(const replication::SiblingStatus& sibling, MetricsPage& page) {
  const LabelList labels{{"sibling", sibling.name}};
  page.Add("gapless_sibling_connected", "Whether the sibling is connected.", labels,
           sibling.connected);
  page.Add("gapless_sibling_children", "How many of this parent's children the sibling holds.",
           labels, sibling.children);
  page.Add("gapless_sibling_queue_size", "Parts and spans that wait for the sibling's answer.",
           labels, sibling.queue_size);
  page.Add("gapless_sibling_samples_total", "Samples that were lacking, and came from the sibling.",
           labels, sibling.samples);
  page.Add("gapless_sibling_bytes_total", "Bytes of the sibling's answers, as compressed.", labels,
           sibling.bytes);
  page.Add("gapless_sibling_conflicts_total", "Samples for which the sibling has another value.",
           labels, sibling.conflicts);
  page.Add("gapless_sibling_lacks_deletions", "Whether the sibling has yet to confirm a deletion.",
           labels, sibling.lacks_deletions);
}

}  // namespace

void AddReplicationMetrics(const replication::NodeStatus& status, bool names_children,
                           MetricsPage& page) {
  for (const replication::ChannelStatus& child : status.children) {
    const LabelList labels{{"child", child.child}};
    page.Add("gapless_replication_other_shard",
             "Whether a child that this parent holds now belongs to another shard.", labels,
             child.other_shard);
    page.Add("gapless_replication_retired", "Whether the child is gone for good, by Retire.",
             labels, child.retired);
    // This parent is not meant to receive such a child, and the metrics below would look like an
    // outage.
    if (child.other_shard || child.retired) continue;
    AddEitherSide(child, labels, page);
    AddReceiver(child, labels, page);
  }
  for (const replication::SiblingStatus& sibling : status.siblings) AddSibling(sibling, page);
  for (const replication::ChannelStatus& parent : status.parents) {
    if (parent.other_shard || parent.standby) continue;
    LabelList labels{{"parent", parent.counters.peer}};
    if (names_children || parent.is_former_name) labels.emplace_back("child", parent.child);
    AddEitherSide(parent, labels, page);
    page.Add("gapless_replication_downstream_lag_seconds",
             "From the commit of the latest live rows here to their acknowledgement.", labels,
             parent.downstream_lag_seconds);
    page.Add("gapless_replication_oldest_unacked_age_seconds",
             "The age of the oldest data that the parent has not acknowledged.", labels,
             parent.oldest_unacked_seconds);
  }
}

void AddStoreMetrics(const store::StoreStats& store,
                     const maintenance::HousekeepingStats& housekeeping, MetricsPage& page) {
  page.Add("gapless_store_charts", "Charts in the store.", {}, store.charts);
  page.Add("gapless_store_series", "Series in the store.", {}, store.series);
  page.Add("gapless_store_head_bytes", "Memory taken by unsealed samples.", {}, store.head_bytes);
  page.Add("gapless_store_disk_bytes", "The size of the data directory.", {},
           housekeeping.disk_bytes);
  page.Add("gapless_store_commits_total", "Synced writes.", {}, store.commits);
  page.Add("gapless_store_failures_total", "Failed writes, each of which reopens the store.", {},
           store.failures);
  page.Add("gapless_store_repairs_total", "Times that damaged files were set aside.", {},
           store.repairs.count);
  page.Add("gapless_store_writable", "Whether the store takes writes.", {}, store.fault.ok());
  for (const auto& [reason, samples] : {std::pair("retention", housekeeping.expired_samples),
                                        {"max_disk", housekeeping.evicted_samples},
                                        {"delete", housekeeping.deleted_samples}}) {
    page.Add("gapless_store_removed_samples_total", "Samples removed.", {{"reason", reason}},
             samples);
  }
  page.Add("gapless_store_time_to_loss_seconds",
           "How long until --max-disk removes samples that a parent lacks.", {},
           housekeeping.seconds_until_loss);
  page.Add("gapless_store_free_bytes", "Free space on the data directory's volume.", {},
           housekeeping.free_bytes);
  page.Add("gapless_store_max_disk_bytes", "The cap in force on the data directory. 0 is none.", {},
           housekeeping.limits.in_force.max_disk_bytes);
  page.Add("gapless_store_read_only", "Whether the service runs with --read-only.", {},
           store.is_read_only);
  if (const auto& pending = housekeeping.pending_removal) {
    page.Add("gapless_store_pending_removal_samples",
             "About how many samples a lowered --retention or --max-disk is waiting to remove.", {},
             pending->samples);
    page.Add("gapless_store_pending_removal_seconds",
             "How much running time is left until it does.", {},
             std::chrono::duration<double>(pending->due_in).count());
  }
}

void AddScrubMetrics(const scrub::ScrubStats& scrub, Time now, MetricsPage& page) {
  if (scrub.interval == Millis(0)) return;
  using Seconds = std::chrono::duration<double>;
  if (scrub.last_finished) {
    page.Add("gapless_scrub_last_finished_timestamp_seconds",
             "Every child that is not new has been scrubbed since this time.", {},
             Seconds(scrub.last_finished->time_since_epoch()).count());
  }
  page.Add("gapless_scrub_overdue_seconds", "For how long a child's scrub has been due.", {},
           std::max(Seconds(now - scrub.next_due.value_or(now)).count(), 0.0));
  page.Add("gapless_scrub_samples_total", "Samples that the scrub has read.", {}, scrub.samples);
  page.Add("gapless_scrub_mismatches_total", "Times that a metric's day contradicted its seal.", {},
           scrub.mismatches);
  page.Add("gapless_scrub_corrected_samples_total", "Wrong samples that the scrub has replaced.",
           {}, scrub.corrected_samples);
  page.Add("gapless_scrub_flaws", "Spans that contradict their seal, and are not mended yet.", {},
           scrub.flaw_count);
}

void AddProcessMetrics(std::string_view role, MetricsPage& page) {
  page.Add("gapless_build_info", "The release that is running. Always 1.",
           With(With({}, "role", role), "version", Version()), 1);
  const absl::StatusOr<process::ProcessStats> stats = process::ReadProcessStats();
  if (!stats.ok()) return;
  page.Add("process_cpu_seconds_total", "User and system CPU time.", {}, stats->cpu_seconds);
  page.Add("process_resident_memory_bytes", "Resident memory.", {}, stats->resident_bytes);
  page.Add("process_anonymous_memory_bytes", "Resident memory that no file backs.", {},
           stats->anonymous_bytes);
  page.Add("process_open_fds", "Open file descriptors.", {}, stats->open_fds);
  page.Add("process_max_fds", "The limit on open file descriptors.", {}, stats->max_fds);
  page.Add("process_start_time_seconds", "When the process started, in Unix time.", {},
           stats->start_time_seconds);
}

}  // namespace gapless::metrics
