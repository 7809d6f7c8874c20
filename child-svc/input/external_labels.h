#pragma once

#include <cstddef>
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

  bool empty() const { return labels_.empty(); }

  // Returns false, and leaves `name` as it is, if the labels would take it past a limit.
  bool AddTo(SeriesName& name) const;
  void AddToChart(Labels& chart) const;

 private:
  Labels labels_;
};

}  // namespace gapless::child
