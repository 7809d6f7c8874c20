#include "child-svc/scrape/target_roster.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "child-svc/scrape_config/endpoint.h"
#include "child-svc/scrape_config/targets.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

void AddJobError(std::string error, JobStatus& status) {
  if (status.errors.size() < JobStatus::kMaxErrors &&
      std::ranges::count(status.errors, error) == 0) {
    status.errors.push_back(std::move(error));
  }
}

void LogNewErrors(const JobStatus& status, const std::vector<std::string>& logged) {
  for (const std::string& error : status.errors) {
    if (std::ranges::count(logged, error) > 0) continue;
    LogWarn("a job's list of targets is incomplete", {{"job", status.name}, {"reason", error}});
  }
}

// Without repeats.
std::vector<ResolvedTarget> TargetsOf(const DiscoveredJob& found, JobStatus& status) {
  std::vector<ResolvedTarget> all;
  std::set<std::pair<std::string, LabelMap>> seen;
  for (const auto& group : found.groups) {
    ResolvedGroup resolved = ResolveTargets(*found.job, *group);
    status.dropped += resolved.dropped.size();
    for (const absl::Status& error : resolved.errors) AddJobError(MessageOf(error), status);
    for (ResolvedTarget& target : resolved.targets) {
      target.discovered_labels.clear();
      if (seen.emplace(target.url, target.labels).second) all.push_back(std::move(target));
    }
  }
  return all;
}

}  // namespace

void TargetRoster::SetPlan(ScrapePlan plan) {
  {
    const MutexLock lock(mutex_);
    const std::vector<SharedSettings> former = std::exchange(flag_targets_, {});
    for (const ScrapeTarget& target : plan.targets) {
      TargetSettings settings = TargetSettings::Of(target, interval_);
      // What has not changed keeps its address, and so compares equal.
      for (const SharedSettings& other : former) {
        if (other->labels != settings.labels || *other->job != *settings.job) continue;
        settings.job = other->job;
        settings.external_labels = other->external_labels;
        settings.job_counts = other->job_counts;
      }
      flag_targets_.push_back(std::make_shared<TargetSettings>(std::move(settings)));
    }
    if (external_labels_ == nullptr || *external_labels_ != plan.config.external_labels) {
      external_labels_ = std::make_shared<LabelMap>(std::move(plan.config.external_labels));
    }
  }
  if (discovery_ == nullptr) {
    if (plan.config.jobs.empty()) return Update({});
    discovery_ = std::make_unique<Discovery>(std::bind_front(&TargetRoster::Update, this));
  }
  discovery_->SetJobs(std::move(plan.config.jobs));
}

std::vector<JobStatus> TargetRoster::jobs() const {
  const MutexLock lock(mutex_);
  return statuses_;
}

void TargetRoster::Update(const std::vector<DiscoveredJob>& found) {
  std::vector<SharedSettings> targets;
  std::shared_ptr<const LabelMap> external_labels;
  {
    const MutexLock lock(mutex_);
    targets = flag_targets_;
    external_labels = external_labels_;
  }
  absl::flat_hash_map<std::string, Job> former;
  for (Job& job : std::exchange(jobs_, {})) former[job.status.name] = std::move(job);

  std::vector<JobStatus> statuses;
  size_t room = kMaxJobTargets;
  bool is_complete = true;
  for (const DiscoveredJob& latest : found) {
    Job& job = jobs_.emplace_back(std::move(former[latest.job->name]));
    if (job.found.job != latest.job || job.found.groups != latest.groups ||
        job.found.is_complete != latest.is_complete || job.external_labels != external_labels) {
      job.found = latest;
      job.external_labels = external_labels;
      Resolve(job);
    }
    is_complete &= latest.is_complete;
    JobStatus& status = statuses.emplace_back(job.status);
    const size_t taken = std::min(room, job.targets.size());
    if (taken < job.targets.size()) {
      status.errors.insert(
          status.errors.begin(),
          absl::StrCat(job.targets.size() - taken,
                       " targets are not scraped, since the limit for all jobs is ",
                       kMaxJobTargets));
    }
    status.errors.insert(status.errors.end(), latest.errors.begin(), latest.errors.end());
    status.errors.resize(std::min(status.errors.size(), JobStatus::kMaxErrors));
    LogNewErrors(status, std::exchange(job.logged_errors, status.errors));
    targets.insert(targets.end(), job.targets.begin(),
                   job.targets.begin() + static_cast<std::ptrdiff_t>(taken));
    room -= taken;
  }
  listener_(std::move(targets), is_complete);
  const MutexLock lock(mutex_);
  statuses_ = std::move(statuses);
}

void TargetRoster::Resolve(Job& job) {
  ScrapeJob scraping = *job.found.job;
  scraping.discovery.clear();
  scraping.relabel_rules = {};
  if (job.scraping == nullptr || *job.scraping != scraping) {
    job.scraping = std::make_shared<ScrapeJob>(std::move(scraping));
  }
  job.status = {job.scraping->name,
                job.status.counts == nullptr ? std::make_shared<JobCounts>() : job.status.counts};

  std::vector<ResolvedTarget> resolved = TargetsOf(job.found, job.status);
  absl::Status refusal;
  if (const uint64_t limit = job.scraping->limits.target_limit;
      limit != 0 && resolved.size() > limit) {
    refusal = absl::ResourceExhaustedError(
        absl::StrCat("the job has more targets than its target_limit of ", limit));
  }
  const std::vector<SharedSettings> former = std::exchange(job.targets, {});
  for (ResolvedTarget& target : resolved) {
    absl::StatusOr<http::HttpEndpoint> endpoint = EndpointOf(job.scraping->http, target.url);
    // As in Prometheus, a target with a bad URL is one that is down.
    const absl::Status own_refusal = refusal.ok() ? endpoint.status() : refusal;
    job.targets.push_back(std::make_shared<TargetSettings>(
        TargetSettings{.job = job.scraping,
                       .external_labels = job.external_labels,
                       .job_counts = job.status.counts,
                       .endpoint = std::move(endpoint).value_or(http::HttpEndpoint()),
                       .labels = std::move(target.labels),
                       .interval = target.interval,
                       .timeout = target.timeout,
                       .histograms = target.histograms,
                       .refusal = own_refusal}));
  }
  if (job.found.is_complete) return;
  // A source that has yet to answer may still have the targets that are missing.
  absl::flat_hash_set<std::string> urls;
  std::set<LabelMap> labels;
  for (const SharedSettings& target : job.targets) {
    urls.insert(target->url());
    labels.insert(target->labels);
  }
  for (const SharedSettings& target : former) {
    if (!urls.contains(target->url()) && !labels.contains(target->labels)) {
      job.targets.push_back(target);
    }
  }
}

}  // namespace gapless::child
