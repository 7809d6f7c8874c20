#include "child-svc/input/refusals.h"

#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/query/sample_text.h"

namespace gapless::child {
namespace {

// Today's date in microseconds is above this.
constexpr int64_t kLooksLikeMicrosAbove = 100'000'000'000'000;

}  // namespace

std::string ExplainRefusal(RefusalCause cause, Time time, TimeUnit unit) {
  const int64_t millis = ToUnixMillis(time);
  switch (cause) {
    case RefusalCause::kConflict:
      return absl::StrCat("the series already has another value at ", FormatTime(time));
    case RefusalCause::kTooOld:
      if (unit == TimeUnit::kSeconds && time < kLooksLikeSecondsBefore) {
        return absl::StrCat("timestamp ", millis / 1000, " is before March 1973");
      }
      if (millis <= 0) return absl::StrCat("timestamp ", millis, " is not after 1970");
      if (time < kLooksLikeSecondsBefore) {
        return absl::StrCat("timestamp ", millis, " looks like seconds; milliseconds are expected");
      }
      return absl::StrCat(FormatTime(time), " is older than --retention");
    case RefusalCause::kTooNew:
      if (millis > kLooksLikeMicrosAbove && unit == TimeUnit::kSeconds) {
        return absl::StrCat("timestamp ", millis / 1000,
                            " looks like milliseconds; seconds are expected");
      }
      if (millis > kLooksLikeMicrosAbove) {
        return absl::StrCat("timestamp ", millis,
                            " looks like micro- or nanoseconds; milliseconds are expected");
      }
      return absl::StrCat(FormatTime(time),
                          " is more than 10 minutes ahead of this machine; check both clocks");
    case RefusalCause::kDeleted:
      return absl::StrCat("Delete has removed the series at ", FormatTime(time), " for good");
    case RefusalCause::kSeriesLimit:
      break;
  }
  return "the series would exceed --max-series active series";
}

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
    absl::StrAppend(&text, text.empty() ? "" : "; ", Quoted(query::SeriesPrefix(labels)), ": ",
                    ExplainRefusal(cause, point.time));
  }
  return text;
}

std::string DescribeRefusals(const WriteBatch& batch, const WriteResult& result) {
  return absl::StrCat(result.total_refused(), " refused, ", result.stored, " stored, ",
                      result.duplicates, " duplicates; ", ListRefusals(batch, result));
}

}  // namespace gapless::child
