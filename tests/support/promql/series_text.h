#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/histogram.h"
#include "common/model/labels.h"

// How a script writes a series, as in `name{a="b"} 1 _ stale 2+3x4 {{count:1 buckets:[1]}}`.
namespace gapless::promql::script {

// It shares no code with the engine's histograms, which it judges.
struct WrittenHistogram {
  using Side = std::map<int32_t, double>;

  Histogram Stored() const;
  std::string ToText() const;

  std::optional<ResetHint> hint;  // An expected histogram without one accepts any.
  int32_t schema = 0;
  double count = 0;
  double sum = 0;
  double zero_count = 0;
  double zero_threshold = 0;
  Side positive;
  Side negative;
  std::vector<double> custom_values;
};

struct Value {
  std::string ToText() const;

  double number = 0;  // May be the stale marker.
  std::optional<WrittenHistogram> histogram;
};

struct SeriesLine {
  Labels labels;
  std::vector<std::optional<Value>> values;  // Nothing stands for `_`.
};

absl::StatusOr<SeriesLine> ParseSeriesLine(std::string_view line);

// Takes all of `text` as a number.
std::optional<double> NumberIn(std::string_view text);

std::string TextOf(const Labels& labels);

}  // namespace gapless::promql::script
