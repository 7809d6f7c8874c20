#include "common/replication/send/live_samples.h"

#include <numeric>

#include "absl/container/flat_hash_map.h"

namespace gapless::replication {

LiveSamples::LiveSamples(const store::Change& change) : samples_(change.live) {
  // One row of a scrape is in this order already.
  size_t next = 0;
  starts_.reserve(change.parts.size() + 1);
  for (const store::Change::Entry& entry : change.parts) {
    starts_.push_back(next);
    while (next < samples_.size() && samples_[next].series.part == entry.part) ++next;
  }
  starts_.push_back(next);
  if (next == samples_.size()) return;

  absl::flat_hash_map<PartId, size_t> entries;
  for (size_t i = 0; i < change.parts.size(); ++i) entries[change.parts[i].part] = i;
  std::vector<size_t> places(starts_.size());
  for (const Sample& sample : samples_) ++places[entries[sample.series.part] + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  starts_ = places;
  regrouped_.resize(samples_.size());
  for (const Sample& sample : samples_) regrouped_[places[entries[sample.series.part]]++] = sample;
  samples_ = regrouped_;
}

}  // namespace gapless::replication
