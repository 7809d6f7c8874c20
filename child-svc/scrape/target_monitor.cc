#include "child-svc/scrape/target_monitor.h"

#include "common/base/log.h"
#include "common/model/series_name.h"

namespace gapless::child {

void TargetMonitor::SetSettings(SharedSettings settings) {
  const MutexLock lock(mutex_);
  status_.settings = std::move(settings);
}

void TargetMonitor::Note(Outcome outcome) {
  if (outcome.is_stamp_taken) is_stamp_taken_ = true;
  if (!outcome.is_stored) {
    is_row_lost_ = true;
    NoteSkipped(1);
  }
  const MutexLock lock(mutex_);
  const TargetSettings& target = *status_.settings;
  ++status_.scrapes;
  ++target.job_counts->scrapes;
  status_.failures += outcome.up ? 0 : 1;
  target.job_counts->failures += outcome.up ? 0 : 1;
  status_.last_scrape = outcome.stamp;
  status_.last_duration = outcome.duration;
  if (status_.up == outcome.up && outcome.fault.kind == fault_kind_) return;
  const bool is_first = !std::exchange(status_.up, outcome.up).has_value();
  status_.error = std::move(outcome.fault.detail);
  fault_kind_ = std::move(outcome.fault.kind);

  const std::string url = target.endpoint.Redacted();
  // The targets of a job may differ only in their parameters, which the URL here lacks.
  const std::string_view instance = target.is_from_flag ? "" : target.LabelValue(kInstanceLabel);
  if (!fault_kind_.empty()) {
    LogWarn(outcome.up ? "a scrape is incomplete" : "a scrape target is down",
            {{"job", target.job->name},
             {"url", url},
             {"instance", instance},
             {"reason", status_.error}});
  } else if (target.is_from_flag || !is_first) {
    LogInfo("a scrape target is up",
            {{"job", target.job->name}, {"url", url}, {"instance", instance}});
  }
}

void TargetMonitor::NoteSkipped(uint64_t scrapes) {
  if (scrapes == 0) return;
  const MutexLock lock(mutex_);
  status_.skipped += scrapes;
  status_.settings->job_counts->skipped += scrapes;
}

TargetStatus TargetMonitor::status() const {
  const MutexLock lock(mutex_);
  return status_;
}

}  // namespace gapless::child
