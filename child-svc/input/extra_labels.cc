#include "child-svc/input/extra_labels.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::child {

absl::StatusOr<ExtraLabels> ExtraLabels::Of(const http::HttpRequest& request) {
  const auto refuse = [](const std::string& cause) {
    return absl::InvalidArgumentError("extra_label: " + cause);
  };
  ExtraLabels extra;
  for (const std::string& text : request.Params("extra_label")) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return refuse("expected NAME=VALUE, not " + Quoted(text));
    }
    const std::string name = text.substr(0, equals);
    if (name == kNameLabel) return refuse("it cannot set the metric name");
    if (!extra.values_.emplace(name, text.substr(equals + 1)).second) {
      return refuse(Quoted(name) + " is given twice");
    }
  }
  std::vector<Label> labels;
  extra.SetOn(labels);
  if (const absl::Status valid = Labels::From(labels).status(); !valid.ok()) {
    return refuse(MessageOf(valid));
  }
  return extra;
}

void ExtraLabels::SetOn(std::vector<Label>& labels) const {
  std::erase_if(labels, [&](const Label& label) { return values_.contains(label.name); });
  for (const auto& [name, value] : values_) labels.push_back({name, value});
}

}  // namespace gapless::child
