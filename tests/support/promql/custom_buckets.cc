#include "tests/support/promql/custom_buckets.h"

#include <cmath>
#include <map>

#include "common/model/series_name.h"

namespace gapless::promql::script {
namespace {

struct Classic {
  WrittenHistogram Native() const {
    WrittenHistogram native{.schema = kCustomBucketsSchema, .sum = sum};
    native.count = count.value_or(totals.empty() ? 0 : totals.rbegin()->second);
    std::map<double, double> all = totals;
    all.emplace(HUGE_VAL, native.count);
    double below = 0;
    for (const auto& [bound, total] : all) {
      native.positive[static_cast<int32_t>(native.custom_values.size())] = total - below;
      if (bound != HUGE_VAL) native.custom_values.push_back(bound);
      below = total;
    }
    return native;
  }

  std::map<double, double> totals;  // By their upper bounds.
  std::optional<double> count;
  double sum = 0;
};

}  // namespace

std::vector<SeriesLine> WithCustomBuckets(const std::vector<SeriesLine>& series) {
  std::map<Labels, std::map<size_t, Classic>> classics;
  for (const auto& [labels, values] : series) {
    const std::string_view name = labels.Get(kNameLabel);
    const std::string_view base = name.substr(0, name.rfind('_'));
    const std::string_view suffix = name.substr(base.size());
    const double bound = NumberIn(labels.Get("le")).value_or(NAN);
    if (suffix != "_sum" && suffix != "_count" && (suffix != "_bucket" || std::isnan(bound))) {
      continue;
    }
    auto& moments = classics[labels.With({kNameLabel, base}).With({"le", ""})];
    for (size_t i = 0; i < values.size(); ++i) {
      const std::optional<Value>& value = values[i];
      if (!value || value->histogram) continue;
      if (suffix == "_bucket") moments[i].totals.emplace(bound, value->number);
      if (suffix == "_count") moments[i].count = value->number;
      if (suffix == "_sum") moments[i].sum = value->number;
    }
  }
  std::vector<SeriesLine> natives;
  for (const auto& [labels, moments] : classics) {
    SeriesLine& native = natives.emplace_back(SeriesLine{.labels = labels});
    for (const auto& [index, classic] : moments) {
      native.values.resize(index);
      native.values.emplace_back(Value{.histogram = classic.Native()});
    }
  }
  return natives;
}

}  // namespace gapless::promql::script
