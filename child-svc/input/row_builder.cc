#include "child-svc/input/row_builder.h"

#include <utility>

#include "common/base/status.h"

namespace gapless::child {

RowBuilder::RowBuilder(std::string job, std::string child)
    : job_(std::move(job)), child_(std::move(child)) {}

void RowBuilder::Begin(Time time) {
  time_ = time;
  batch_.samples.clear();
  for (auto index = static_cast<uint32_t>(slots_.size()); index-- > 0;) {
    if (!std::exchange(slots_[index].in_row, false)) RemoveSeries(index);
  }
}

absl::Status RowBuilder::Add(const MetricSpec& metric, std::initializer_list<Label> labels,
                             double value) {
  key_ = metric.name;
  for (const Label& label : labels) {
    key_.append(1, '\xff').append(label.name).append(1, '\xff').append(label.value);
  }
  const auto known = index_by_key_.find(key_);
  if (known == index_by_key_.end()) return AddSeries(metric, labels, value);
  Slot& slot = slots_[known->second];
  if (std::exchange(slot.in_row, true)) return absl::OkStatus();
  const bool holds_still = value < slot.value && slot.value - value < metric.ignored_fall;
  if (!holds_still) slot.value = value;
  return absl::OkStatus();
}

const WriteBatch& RowBuilder::End() {
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    batch_.samples.push_back({index, {time_, slot.in_row ? ToBits(slot.value) : kStaleMarkerBits}});
  }
  return batch_;
}

absl::Status RowBuilder::AddSeries(const MetricSpec& metric, std::initializer_list<Label> labels,
                                   double value) {
  std::vector<Label> all{{kNameLabel, metric.name}, {kJobLabel, job_}, {kInstanceLabel, child_}};
  for (const Label& label : labels) all.push_back(label);
  GAPLESS_ASSIGN_OR_RETURN(SeriesName name, SeriesName::From(all, child_));
  if (described_.insert(name.chart).second) {
    batch_.descriptions.push_back({name.chart, {metric.type, metric.help}});
  }
  index_by_key_.emplace(key_, slots_.size());
  slots_.push_back({key_, value, true});
  batch_.series.push_back(std::move(name));
  return absl::OkStatus();
}

void RowBuilder::RemoveSeries(uint32_t index) {
  std::swap(slots_[index], slots_.back());
  std::swap(batch_.series[index], batch_.series.back());
  index_by_key_[slots_[index].key] = index;
  index_by_key_.erase(slots_.back().key);
  slots_.pop_back();
  batch_.series.pop_back();
}

}  // namespace gapless::child
