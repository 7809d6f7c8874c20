#include "child-svc/scrape/series_namer.h"

#include <algorithm>
#include <string>
#include <vector>

#include "child-svc/scrape/shown_name.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/plain_name.h"

namespace gapless::child {

absl::StatusOr<std::optional<SeriesName>> SeriesNamer::Name(std::span<Label> exposed) {
  std::ranges::sort(exposed, {}, &Label::name);
  if (exposed.size() > kMaxLabels ||
      std::ranges::adjacent_find(exposed, {}, &Label::name) != exposed.end()) {
    return Labels::From(exposed).status();
  }
  labels_.Assign(exposed);
  AddTargetLabels(exposed);
  if (!target_.job->metric_relabel_rules.Apply(labels_) || labels_.labels().empty()) {
    return std::nullopt;
  }
  GAPLESS_RETURN_IF_ERROR(CheckLabels());
  return Finish();
}

absl::StatusOr<SeriesName> SeriesNamer::NameReport(std::string_view metric) {
  labels_.Clear();
  labels_.Set(kNameLabel, metric);
  AddTargetLabels({});
  return Finish();
}

// If the body has one of the target's labels too, the body's wins under honor_labels, even if it is
// empty. Otherwise the body's becomes exported_NAME, the shortest name first.
void SeriesNamer::AddTargetLabels(std::span<const Label> exposed) {
  std::vector<Label> displaced;
  for (const auto& [name, value] : target_.labels) {
    if (const auto own = std::ranges::find(exposed, name, &Label::name); own != exposed.end()) {
      if (target_.job->honor_labels) continue;
      if (!own->value.empty()) displaced.push_back(*own);
    }
    labels_.Set(name, value);
  }
  std::ranges::stable_sort(displaced, {}, [](const Label& label) { return label.name.size(); });
  for (const auto& [name, value] : displaced) {
    labels_.Set(labels_.Keep(FreeExportedName(name, labels_.labels())), value);
  }
}

absl::Status SeriesNamer::CheckLabels() const {
  const ScrapeJob& job = *target_.job;
  const std::string_view metric = labels_.Get(kNameLabel);
  const auto check = [&](size_t size, uint64_t limit, const char* key) {
    if (limit == 0 || size <= limit) return absl::OkStatus();
    return absl::OutOfRangeError(absl::StrCat("a series is past the ", key, " of ", limit, "; ",
                                              ShownName(metric), " has ", size));
  };
  const ScrapeLimits& limits = job.limits;
  GAPLESS_RETURN_IF_ERROR(check(labels_.labels().size(), limits.label_limit, "label_limit"));
  for (const auto& [name, value] : labels_.labels()) {
    GAPLESS_RETURN_IF_ERROR(
        check(name.size(), limits.label_name_length_limit, "label_name_length_limit"));
    GAPLESS_RETURN_IF_ERROR(
        check(value.size(), limits.label_value_length_limit, "label_value_length_limit"));
    if (job.names == NameScheme::kLegacy &&
        (!IsValidLabelName(name, job.names) ||
         (name == kNameLabel && PlainNameLength(value, NameKind::kMetric) < value.size()))) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(name == kNameLabel ? value : name),
                       " is not a name under metric_name_validation_scheme: legacy"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SeriesName> SeriesNamer::Finish() {
  for (const auto& [name, value] : *target_.external_labels) {
    if (labels_.Get(name).empty()) labels_.Set(name, value);
  }
  return SeriesName::From(labels_.labels(), child_);
}

}  // namespace gapless::child
