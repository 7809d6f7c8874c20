#include "parent-svc/status_page/plot_lines.h"

#include <cmath>
#include <utility>

#include "common/admin/fields.h"
#include "common/model/series_name.h"

namespace gapless::status_page {

void LineNames::Meet(const Labels& series) {
  const bool is_first = !shared_;
  if (is_first) shared_.emplace();
  for (const std::string_view name : {kNameLabel, kChildLabel, kJobLabel, kInstanceLabel}) {
    if (is_first) {
      shared_ = shared_->With({name, series.Get(name)});
    } else if (IsShared(name) && shared_->Get(name) != series.Get(name)) {
      shared_ = shared_->With({name, ""});
    }
  }
}

std::string LineNames::Shared() const {
  return shared_ && !shared_->empty() ? admin::ChartSelector(*shared_) : "";
}

std::string LineNames::Of(const Labels& series) const {
  Labels own = series;
  for (const Label label : shared_.value()) own = own.With({label.name, ""});
  if (!own.empty()) return admin::ChartSelector(own);
  if (IsShared(kNameLabel)) return std::string(series.Get(kNameLabel));
  return series.empty() ? "{}" : admin::ChartSelector(series);
}

void PutLine(std::string name, const std::vector<PlotStep>& steps, page::v1::Line& line) {
  line.set_labels(std::move(name));
  for (const PlotStep& step : steps) {
    const int position = line.first_times_size();
    const bool has_finite = step.low <= step.high;
    line.add_first_times(static_cast<double>(ToUnixMillis(step.first)));
    line.add_last_times(static_cast<double>(ToUnixMillis(step.last)));
    line.set_last_value(step.last_value);
    line.add_lows(has_finite ? step.low : NAN);
    line.add_highs(has_finite ? step.high : NAN);
    if (step.is_broken) line.add_breaks(position);
    if (step.has_nan) line.add_nans(position);
    if (step.has_positive_infinity) line.add_positive_infinities(position);
    if (step.has_negative_infinity) line.add_negative_infinities(position);
  }
}

}  // namespace gapless::status_page
