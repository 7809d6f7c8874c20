#include "parent-svc/forward/metadata_queue.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace gapless::forward {
namespace {

// A histogram's or a summary's series are described under the name that they share.
std::string_view FamilyName(std::string_view name, MetricType type) {
  if (type != MetricType::kHistogram && type != MetricType::kGaugeHistogram &&
      type != MetricType::kSummary) {
    return name;
  }
  for (const std::string_view suffix : {"_bucket", "_count", "_sum", "_gcount", "_gsum"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

}  // namespace

void MetadataQueue::Note(const store::Chart& chart) {
  const Metadata& metadata = chart.metadata;
  const std::string_view name = FamilyName(chart.labels.Get(kNameLabel), metadata.type);
  const auto entry = std::tuple(name, metadata.type, std::string_view(metadata.help));
  const size_t hash = absl::Hash<std::remove_const_t<decltype(entry)>>()(entry);
  const MutexLock lock(mutex_);
  if (const Instant now = MonotonicNow(); now >= minute_end_) {
    noted_.clear();
    minute_end_ = now + std::chrono::minutes(1);
  }
  if (noted_.insert(hash).second) unsent_[std::string(name)] = metadata;
}

absl::StatusOr<bool> MetadataQueue::SendSome(ReceiverClient& client) {
  if (client.Now() < next_try_) return false;
  std::map<std::string, Metadata> chosen;
  {
    const MutexLock lock(mutex_);
    auto it = unsent_.upper_bound(last_tried_);
    if (it == unsent_.end()) it = unsent_.begin();
    while (it != unsent_.end() && chosen.size() < per_request_) {
      chosen.insert(unsent_.extract(it++));
    }
  }
  if (chosen.empty()) return false;
  last_tried_ = chosen.rbegin()->first;
  prompb::WriteRequest request;
  for (const auto& [name, metadata] : chosen) {
    prompb::MetricMetadata& sent = *request.add_metadata();
    sent.set_metric_family_name(name);
    sent.set_type(Raw(metadata.type));
    sent.set_help(metadata.help.str());
  }
  GAPLESS_ASSIGN_OR_RETURN(const Answer answer, client.Post(request));
  if (answer.ok()) {
    backoff_.Reset();
    per_request_ = std::min(per_request_ + 1, kMaxPerRequest);
    return true;
  }
  per_request_ = (chosen.size() + 1) / 2;
  next_try_ = client.Now() + std::max(answer.retry_after, backoff_.Next(0));
  const MutexLock lock(mutex_);
  unsent_.merge(chosen);
  return false;
}

}  // namespace gapless::forward
