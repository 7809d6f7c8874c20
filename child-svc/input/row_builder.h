#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "common/model/write_batch.h"

namespace gapless::child {

struct MetricSpec {
  std::string_view name;
  MetricType type = MetricType::kGauge;
  std::string_view help;
  // PromQL takes any fall of a counter for a reset. So if the value falls by less than this, the
  // previous value is repeated instead.
  double ignored_fall = 0;
};

// Builds one row after another of mostly the same series, in one reused batch. A series that was
// in the last row and is not in this one gets a stale marker.
class RowBuilder {
 public:
  RowBuilder(std::string job, std::string child);

  void Begin(Time time);

  // Of two values for one series in a row, the first wins.
  absl::Status Add(const MetricSpec& metric, std::initializer_list<Label> labels, double value);

  // The batch lasts until the next Begin.
  const WriteBatch& End();

 private:
  struct Slot {
    std::string key;
    double value = 0;
    bool in_row = false;
  };

  absl::Status AddSeries(const MetricSpec& metric, std::initializer_list<Label> labels,
                         double value);
  void RemoveSeries(uint32_t index);

  const std::string job_;
  const std::string child_;
  Time time_;
  WriteBatch batch_;
  std::vector<Slot> slots_;  // One for each of batch_.series.
  absl::flat_hash_map<std::string, uint32_t> index_by_key_;
  absl::flat_hash_set<Labels> described_;
  std::string key_;
};

}  // namespace gapless::child
