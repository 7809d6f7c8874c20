#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/labels.h"

// How operators and functions change the labels of a series.
namespace gapless::promql {

// Of a series in an answer. Functions that feed on each other could double it each.
inline constexpr size_t kMaxAnswerLabelBytes = size_t{64} * 1024;

// The labels that `by` and `on` name, or all but those that `without` and `ignoring` name.
struct Grouping {
  bool Names(std::string_view label) const;
  // The labels that it keeps.
  Labels Of(const Labels& labels) const;
  // What the series of one group share. `without` leaves out the metric name too.
  Labels KeyOf(const Labels& labels) const;

  bool is_without = false;
  std::vector<std::string> names;  // Sorted.
};

// Whether it has `__type__` or `__unit__`. A Prometheus may send them, as part of a metric's name.
bool HasTypeOrUnit(const Labels& labels);
// Without those too.
Labels WithoutName(const Labels& labels);

// As Labels::With, for a label that a query has made. It fails past the limit, and on broken UTF-8.
absl::StatusOr<Labels> WithCheckedLabel(const Labels& labels, Label label);

// Label by label, which is not the order of the packed bytes.
bool IsBefore(const Labels& a, const Labels& b);

bool IsValidLabelName(std::string_view name);

// As in {a="b", c="d"}.
std::string ToText(const Labels& labels);

}  // namespace gapless::promql
