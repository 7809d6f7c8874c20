#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/netdata/fields.h"
#include "child-svc/netdata/handshake.h"
#include "common/model/series_name.h"

namespace gapless::child::netdata {

// What an agent says of a chart, from CHART to CHART_DEFINITION_END. It says all of it again
// whenever anything changes.
struct Definition {
  struct Dimension {
    std::string id;
    std::string name;
  };

  // Reads a CHART line.
  static absl::StatusOr<Definition> Of(const Fields& line);

  // The series of a dimension, as that agent's /api/v1/allmetrics?format=prometheus names it, with
  // the agent as `instance`. `shares_name` says that an earlier dimension has the same name, and
  // adds the label `dimension_id`.
  absl::StatusOr<SeriesName> NameOf(const Dimension& dimension, bool shares_name,
                                    const Agent& agent, std::string_view child) const;

  std::string id;
  std::string name;
  std::string title;
  std::string units;
  std::string family;
  std::string context;
  Seconds interval = 1;
  bool is_obsolete = false;
  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<Dimension> dimensions;
};

}  // namespace gapless::child::netdata
