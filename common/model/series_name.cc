#include "common/model/series_name.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless {

std::string_view CutHelp(std::string_view help) {
  if (help.size() <= kMaxHelpBytes) return help;
  size_t length = kMaxHelpBytes;
  while (length > 0 && (help[length] & 0xc0) == 0x80) --length;
  return help.substr(0, length);
}

ValueKind KindOf(const Labels& dimension) {
  const std::string_view kind = dimension.Get(kKindLabel);
  if (kind.empty()) return ValueKind::kFloat;
  return kind == "exemplar" ? ValueKind::kExemplar : ValueKind::kHistogram;
}

Labels WithKind(const Labels& dimension, ValueKind kind) {
  constexpr std::array<std::string_view, 3> kValues{"", "histogram", "exemplar"};
  return dimension.With({kKindLabel, kValues.at(Raw(kind))});
}

std::string FreeExportedName(std::string_view name, std::span<const Label> labels) {
  std::string free(name);
  while (std::ranges::count(labels, free, &Label::name) > 0) free.insert(0, "exported_");
  return free;
}

absl::StatusOr<SeriesName> SeriesName::From(std::span<Label> labels, std::string_view child) {
  if (labels.size() > kMaxLabels) return Labels::From(labels).status();
  if (std::ranges::count(labels, kChildLabel, &Label::name) > 1) {
    return absl::InvalidArgumentError("label \"child\" is repeated");
  }
  std::vector<Label> renamed;
  std::string exported_name;
  if (const auto it = std::ranges::find(labels, kChildLabel, &Label::name); it != labels.end()) {
    exported_name = FreeExportedName(kChildLabel, labels);
    renamed.assign(labels.begin(), labels.end());
    renamed[it - labels.begin()] = {exported_name, it->value == child ? "" : it->value};
    labels = renamed;
  }
  // Move the chart's labels to the front. Labels usually come sorted, and a stable partition keeps
  // both groups sorted, which spares Labels::From the work.
  size_t chart_labels = 0;
  for (auto label = labels.begin(); label != labels.end(); ++label) {
    if (NamesChart(label->name))
      std::ranges::rotate(labels.subspan(chart_labels++).begin(), label, label + 1);
  }
  SeriesName name;
  GAPLESS_ASSIGN_OR_RETURN(name.chart, Labels::From(labels.first(chart_labels)));
  GAPLESS_ASSIGN_OR_RETURN(name.dimension, Labels::From(labels.subspan(chart_labels)));
  if (name.chart.Get(kNameLabel).empty()) return CheckChartLabels(name.chart);
  size_t bytes = 0;
  for (const Label& label : labels) {
    if (!label.value.empty() && (label.name == kErasedLabel || label.name == kKindLabel)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the label ", ToAbsl(label.name), " is reserved"));
    }
    bytes += label.name.size() + label.value.size();
  }
  if (bytes > kMaxLabelBytes) return Labels::From(labels).status();
  return name;
}

std::vector<Label> OutgoingLabels(const Labels& chart, const Labels& dimension,
                                  std::string_view child) {
  std::vector<Label> labels{{kChildLabel, child}};
  for (const Label label : chart) labels.push_back(label);
  for (const Label label : dimension) {
    if (label.name != kKindLabel) labels.push_back(label);
  }
  std::ranges::sort(labels, {}, &Label::name);
  return labels;
}

absl::Status CheckChartLabels(const Labels& labels) {
  if (labels.Get(kNameLabel).empty()) return absl::InvalidArgumentError("no metric name");
  for (const Label label : labels) {
    if (!NamesChart(label.name)) {
      return absl::InvalidArgumentError(absl::StrCat(Quoted(label.name), " cannot name a chart"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDimensionLabels(const Labels& labels) {
  for (const Label label : labels) {
    if (NamesChart(label.name) || label.name == kChildLabel) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(label.name), " cannot name a dimension"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNodeName(std::string_view name) {
  const bool has_control = std::ranges::any_of(name, [](char c) { return absl::ascii_iscntrl(c); });
  if (name.empty() || name.size() > kMaxNodeNameBytes || has_control || !IsValidUtf8(name)) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(name), " is not a name: expected 1 to ",
                                                   kMaxNodeNameBytes,
                                                   " bytes of UTF-8 without control characters"));
  }
  return absl::OkStatus();
}

}  // namespace gapless
