#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/labels.h"
#include "gapless/page/v1/page.pb.h"
#include "parent-svc/status_page/downsampler.h"

namespace gapless::status_page {

// Short names for a legend. They leave out the metric's name, the child, the job and the instance
// where all series of the answer have the same.
class LineNames {
 public:
  // Show it every series, also those without a line, before asking it anything.
  void Meet(const Labels& series);

  bool IsShared(std::string_view label) const { return shared_ && !shared_->Get(label).empty(); }
  // As a selector. Empty if there are none.
  std::string Shared() const;
  std::string Of(const Labels& series) const;

 private:
  std::optional<Labels> shared_;
};

void PutLine(std::string name, const std::vector<PlotStep>& steps, page::v1::Line& line);

}  // namespace gapless::status_page
