#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/http/http.h"
#include "common/model/labels.h"

namespace gapless::child {

// The labels that a request's `extra_label=NAME=VALUE` parameters set on each of its series.
class ExtraLabels {
 public:
  static absl::StatusOr<ExtraLabels> Of(const http::HttpRequest& request);

  bool empty() const { return values_.empty(); }

  // Adds the extra labels, in place of any with the same names. They point into this object.
  void SetOn(std::vector<Label>& labels) const;

  friend bool operator==(const ExtraLabels&, const ExtraLabels&) = default;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace gapless::child
