#include "parent-svc/forward/recent_metadata.h"

#include <utility>

#include "common/base/clock.h"

namespace gapless::forward {

void RecentMetadata::Note(const store::Chart& chart) {
  const MutexLock lock(mutex_);
  if (const Instant now = MonotonicNow(); now >= hour_end_) {
    recent_[1] = std::exchange(recent_[0], {});
    hour_end_ = now + std::chrono::hours(1);
  }
  recent_[0][std::string(chart.labels.Get(kNameLabel))] = chart.metadata;
}

Metadata RecentMetadata::Find(const std::string& metric) const {
  const MutexLock lock(mutex_);
  for (const auto& hour : recent_) {
    if (const auto found = hour.find(metric); found != hour.end()) return found->second;
  }
  return {};
}

}  // namespace gapless::forward
