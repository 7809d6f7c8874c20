#include "child-svc/scrape_status.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/admin/fields.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/replication/protocol.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::child {
namespace {

// Half of what a gRPC client takes by default.
constexpr size_t kMaxScrapeStatusBytes = 2 * kMiB;

struct HealthCounts {
  uint32_t up = 0;
  uint32_t down = 0;
  uint32_t unknown = 0;
};

absl::flat_hash_map<std::string, HealthCounts> CountByJob(const std::vector<TargetStatus>& all) {
  absl::flat_hash_map<std::string, HealthCounts> jobs;
  for (const TargetStatus& target : all) {
    if (target.settings->is_from_flag) continue;
    HealthCounts& counts = jobs[target.settings->job->name];
    if (target.up) {
      ++(*target.up ? counts.up : counts.down);
    } else {
      ++counts.unknown;
    }
  }
  return jobs;
}

void AddTargetMetrics(const TargetStatus& status, metrics::MetricsPage& page) {
  const TargetSettings& target = *status.settings;
  // The scraper of /metrics sets `job` and `instance` itself, so the target's go under other names.
  metrics::MetricsPage::LabelList labels{
      {"scrape_job", target.job->name},
      {"scrape_instance", std::string(target.LabelValue(kInstanceLabel))},
      {"url", target.endpoint.Redacted()}};
  page.Add("gapless_scrape_up", "Whether a target's last scrape succeeded.", labels, status.up);
  page.Add("gapless_scrape_attempts_total", "Scrapes of a target.", labels, status.scrapes);
  page.Add("gapless_scrape_failures_total", "Scrapes that failed.", labels, status.failures);
  page.Add("gapless_scrape_skipped_total", "Scrapes that were due, and left nothing in the store.",
           labels, status.skipped);
  if (status.error.empty()) return;
  labels.emplace_back("error", WithoutQuotations(status.error));
  page.Add("gapless_scrape_error_info", "What was wrong with a target's last scrape.", labels, 1);
}

void AddJobMetrics(const JobStatus& job, const HealthCounts& counts, metrics::MetricsPage& page) {
  for (const auto& [health, count] :
       {std::pair("up", counts.up), {"down", counts.down}, {"unknown", counts.unknown}}) {
    page.Add("gapless_scrape_job_targets", "A job's targets, by their last scrape.",
             {{"scrape_job", job.name}, {"health", health}}, count);
  }
  const metrics::MetricsPage::LabelList labels{{"scrape_job", job.name}};
  page.Add("gapless_scrape_job_attempts_total", "Scrapes of a job's targets.", labels,
           job.counts->scrapes.load());
  page.Add("gapless_scrape_job_failures_total", "Scrapes of a job's targets that failed.", labels,
           job.counts->failures.load());
  page.Add("gapless_scrape_job_skipped_total",
           "Scrapes of a job's targets that were due, and left nothing in the store.", labels,
           job.counts->skipped.load());
  page.Add("gapless_scrape_job_discovery_errors", "Faults in finding a job's targets, up to 8.",
           labels, job.errors.size());
}

v1::ScrapeJobStatus MessageOfJob(const JobStatus& job, const HealthCounts& counts) {
  v1::ScrapeJobStatus out;
  out.set_name(replication::PeerText(job.name));
  out.set_targets(counts.up + counts.down + counts.unknown);
  out.set_up(counts.up);
  out.set_down(counts.down);
  out.set_dropped(job.dropped);
  for (const std::string& error : job.errors) out.add_errors(replication::PeerText(error));
  return out;
}

v1::ScrapeTargetStatus MessageOfTarget(const TargetStatus& status) {
  const auto seconds = [](auto span) { return std::chrono::duration<double>(span).count(); };
  const TargetSettings& target = *status.settings;
  v1::ScrapeTargetStatus out;
  out.set_job(replication::PeerText(target.job->name));
  out.set_url(replication::PeerText(target.endpoint.Redacted()));
  for (const auto& [name, value] : target.labels) {
    if (IsValidUtf8(name) && IsValidUtf8(value)) (*out.mutable_labels())[name] = value;
  }
  admin::PutSeconds(seconds(target.interval), *out.mutable_interval());
  if (!status.up) return out;
  out.set_health(*status.up ? v1::SCRAPE_HEALTH_UP : v1::SCRAPE_HEALTH_DOWN);
  out.set_last_error(replication::PeerText(WithoutQuotations(status.error)));
  admin::PutTime(status.last_scrape, *out.mutable_last_scrape());
  admin::PutSeconds(seconds(status.last_duration), *out.mutable_last_duration());
  return out;
}

}  // namespace

void AddScrapeMetrics(const Collection& collection, metrics::MetricsPage& page) {
  const std::vector<TargetStatus> targets = collection.targets();
  for (const TargetStatus& target : targets) {
    if (target.settings->is_from_flag) AddTargetMetrics(target, page);
  }
  auto counts = CountByJob(targets);
  for (const JobStatus& job : collection.jobs()) AddJobMetrics(job, counts[job.name], page);
}

void PutScrapeStatus(const Collection& collection, v1::GetStatusResponse& response) {
  std::vector<TargetStatus> targets = collection.targets();
  size_t bytes = 0;
  const auto add_if_room = [&](auto message, auto& list) {
    bytes += message.ByteSizeLong();
    if (bytes <= kMaxScrapeStatusBytes) *list.Add() = std::move(message);
    return bytes <= kMaxScrapeStatusBytes;
  };
  auto counts = CountByJob(targets);
  for (const JobStatus& job : collection.jobs()) {
    if (!add_if_room(MessageOfJob(job, counts[job.name]), *response.mutable_scrape_jobs())) break;
  }
  std::ranges::stable_sort(targets, {}, [](const TargetStatus& one) { return one.error.empty(); });
  for (const TargetStatus& target : targets) {
    if (!add_if_room(MessageOfTarget(target), *response.mutable_scrape_targets())) break;
  }
  response.set_unlisted_scrape_targets(targets.size() - response.scrape_targets_size());
}

}  // namespace gapless::child
