#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/relabel/label_set.h"
#include "child-svc/scrape/target_settings.h"
#include "common/model/series_name.h"

namespace gapless::child {

// Turns the labels that a target exposes into the name to store, in Prometheus's steps: the
// target's labels, metric_relabel_configs, the limits on labels, and the external labels.
class SeriesNamer {
 public:
  // Both arguments must outlive the namer.
  SeriesNamer(const TargetSettings& target, std::string_view child)
      : target_(target), child_(child) {}

  // Nothing if a rule drops the series. Past a limit of the job, the error is OutOfRange.
  absl::StatusOr<std::optional<SeriesName>> Name(std::span<Label> exposed);

  // For `up` and the like, to which no rule or limit of the job applies.
  absl::StatusOr<SeriesName> NameReport(std::string_view metric);

 private:
  void AddTargetLabels(std::span<const Label> exposed);
  absl::Status CheckLabels() const;
  absl::StatusOr<SeriesName> Finish();

  const TargetSettings& target_;
  const std::string_view child_;
  LabelSet labels_;
};

}  // namespace gapless::child
