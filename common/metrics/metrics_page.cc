#include "common/metrics/metrics_page.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace gapless::metrics {

void MetricsPage::Add(const std::string& name, std::string_view help, LabelList labels,
                      std::optional<double> value) {
  if (!value) return;
  Metric& metric = metrics_[name];
  metric.help = help;
  metric.series.emplace_back(std::move(labels), *value);
}

std::string MetricsPage::ToText() const {
  std::vector<prometheus::MetricFamily> families;
  for (const auto& [name, metric] : metrics_) {
    const auto type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    auto& family = families.emplace_back(prometheus::MetricFamily{name, metric.help, type, {}});
    for (const auto& [labels, value] : metric.series) {
      prometheus::ClientMetric& series = family.metric.emplace_back();
      for (const auto& [label, text] : labels) series.label.push_back({label, text});
      series.counter.value = series.gauge.value = value;
    }
  }
  const prometheus::TextSerializer text;
  return static_cast<const prometheus::Serializer&>(text).Serialize(families);
}

}  // namespace gapless::metrics
