#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/flags/flags.h"
#include "common/model/series_name.h"

namespace gapless::child {

// --external-label: labels that each series gets, unless it has its own of that name.
class ExternalLabels {
 public:
  static constexpr size_t kMaxCount = 32;
  static constexpr size_t kMaxBytes = 4096;

  void AddFlagTo(flags::FlagSet& flags);
  // `text` is NAME=VALUE.
  absl::Status Add(std::string_view text);

  bool empty() const { return of_chart_.empty() && of_dimension_.empty(); }

  // Sets `result` to `name` with the labels. If they would take it past a limit, this returns
  // false, and `result` is `name` as it is.
  bool Apply(const SeriesName& name, SeriesName& result) const;
  void AddToChart(Labels& chart) const;

 private:
  std::map<std::string, std::string> of_chart_;
  std::map<std::string, std::string> of_dimension_;
};

}  // namespace gapless::child
