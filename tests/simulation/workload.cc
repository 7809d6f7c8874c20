#include "tests/simulation/workload.h"

#include <algorithm>
#include <utility>

namespace gapless {
namespace {

constexpr int kMaxNarrowDimensions = 4;

}  // namespace

Workload::Workload(Dice& dice, Millis interval, bool has_wide_chart)
    : dice_(dice), interval_(interval), salt_(dice.Bits()) {
  for (int i = dice.Between(1, 4); i > 0; --i) {
    metrics_.push_back({"m" + std::to_string(i), dice.Between(1, 2), i == 1 || !dice.OneIn(3)});
  }
  if (has_wide_chart) metrics_.push_back({"wide", dice.Between(62, 67), dice.OneIn(2)});
}

// The first rows lie just before the end of a bucket.
Time Workload::TimeOf(int row) const {
  return Time(store::kBucketLength * 5) + (row - 25) * interval_;
}

Time Workload::SomeTime() {
  const Time row = TimeOf(dice_.Between(0, highest_row_));
  return row + Millis(dice_.Between(-1, 1));
}

Datum Workload::At(const Metric& metric, int number, int row) const {
  const uint64_t noise = (salt_ + metric.name.back() + 131 * number + 8191 * row) * salt_;
  // Half of the children have histograms and exemplars among their floats.
  if (salt_ % 4 < 2 && (number == 1 || number == 2)) {
    return {metric.name, number == 1 ? kHistogramNumber : kExemplarNumber, TimeOf(row), noise};
  }
  return {metric.name, number, TimeOf(row), number < 2 ? noise : ToBits(number + row)};
}

void Workload::Shuffle(std::vector<Datum>& data) {
  for (Datum& datum : data) std::swap(datum, dice_.Pick(data));
}

std::vector<Datum> Workload::NextRow() {
  highest_row_ = std::max(highest_row_, ++row_);
  const bool comes_in_pieces = dice_.OneIn(4);
  std::vector<Datum> data;
  for (const Metric& metric : metrics_) {
    // Wide rows are rare, since they are slow to check.
    if (!metric.is_running || (metric.dimensions > kMaxNarrowDimensions && !dice_.OneIn(6)))
      continue;
    for (int number = 0; number < metric.dimensions; ++number) {
      (comes_in_pieces && dice_.OneIn(2) ? stragglers_ : data).push_back(At(metric, number, row_));
    }
  }
  if (dice_.OneIn(4)) Shuffle(data);
  return data;
}

std::vector<Datum> Workload::Stragglers() { return std::exchange(stragglers_, {}); }

std::vector<Datum> Workload::History() {
  const Metric& metric = dice_.Pick(metrics_);
  const bool is_wide = metric.dimensions > kMaxNarrowDimensions;
  const int first = dice_.Between(0, highest_row_);
  const int last = std::min(highest_row_, first + dice_.OneOf({0, 0, 1, is_wide ? 1 : 12}));
  const int lowest_number = dice_.OneIn(2) ? 0 : dice_.Between(0, metric.dimensions - 1);
  const int stride = dice_.OneOf({1, 1, 1, 3});
  std::vector<Datum> data;
  for (int row = first; row <= last; row += stride) {
    for (int number = lowest_number; number < metric.dimensions; ++number) {
      data.push_back(At(metric, number, row));
    }
  }
  if (dice_.OneIn(2)) Shuffle(data);
  return data;
}

void Workload::ChangeCharts() {
  Metric& metric = dice_.Pick(metrics_);
  if (dice_.OneIn(2)) {
    metric.is_running = !metric.is_running;
  } else if (metric.dimensions != kMaxNarrowDimensions) {
    ++metric.dimensions;
  }
}

void Workload::StepClock() { row_ = std::max(0, row_ + dice_.Between(-10, 10)); }

}  // namespace gapless
