#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gapless::metrics {

// The body of one scrape of /metrics, gathered from snapshots.
class MetricsPage {
 public:
  using LabelList = std::vector<std::pair<std::string, std::string>>;

  // A name that ends in _total is a counter, and any other a gauge. Without a `value`, nothing is
  // added.
  void Add(const std::string& name, std::string_view help, LabelList labels,
           std::optional<double> value);

  std::string ToText() const;

 private:
  struct Metric {
    std::string help;
    std::vector<std::pair<LabelList, double>> series;
  };

  std::map<std::string, Metric> metrics_;
};

}  // namespace gapless::metrics
