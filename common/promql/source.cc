#include "common/promql/source.h"

#include "absl/strings/str_cat.h"

namespace gapless::promql {

absl::Status CheckSelectedSeries(size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the query selects more than the limit of ",
                                                   limit,
                                                   " series; narrow its selectors or its time"));
}

}  // namespace gapless::promql
