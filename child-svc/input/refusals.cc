#include "child-svc/input/refusals.h"

#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/query/sample_text.h"

namespace gapless {

std::string ListRefusals(const WriteBatch& batch, const WriteResult& result) {
  // The text may become a gRPC status, which must fit in a header.
  constexpr size_t kShown = 3;
  std::string text;
  const std::span refusals(result.first_refusals);
  for (const auto& [sample, cause] : refusals.first(std::min(kShown, refusals.size()))) {
    const auto& [series, point] = batch.samples[sample];
    std::vector<Label> labels;
    for (const Label label : batch.series[series].chart) labels.push_back(label);
    for (const Label label : batch.series[series].dimension) labels.push_back(label);
    absl::StrAppend(&text, text.empty() ? "" : "; ", Quoted(SeriesPrefix(labels)), ": ",
                    ExplainRefusal(cause, point.time));
  }
  return text;
}

std::string DescribeRefusals(const WriteBatch& batch, const WriteResult& result) {
  return absl::StrCat(result.total_refused(), " refused, ", result.stored, " stored, ",
                      result.duplicates, " duplicates; ", ListRefusals(batch, result));
}

}  // namespace gapless
