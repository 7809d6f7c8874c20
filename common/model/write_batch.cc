#include "common/model/write_batch.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace gapless {
namespace {

// Today's date in microseconds is above this.
constexpr int64_t kLooksLikeMicrosAbove = 100'000'000'000'000;

}  // namespace

std::string_view NameOf(RefusalCause cause) {
  constexpr std::array<std::string_view, kRefusalCauses> kNames{"conflict", "too_old", "too_new",
                                                                "series_limit"};
  return kNames.at(Raw(cause));
}

void WriteResult::Refuse(size_t sample, RefusalCause cause) {
  ++refused.at(Raw(cause));
  const auto place = std::ranges::upper_bound(first_refusals, sample, {}, &Refusal::sample);
  first_refusals.insert(place, {sample, cause});
  if (first_refusals.size() > kMaxListedRefusals) first_refusals.pop_back();
}

size_t WriteResult::total_refused() const { return std::reduce(refused.begin(), refused.end()); }

std::string ExplainRefusal(RefusalCause cause, Time time) {
  const int64_t millis = ToUnixMillis(time);
  switch (cause) {
    case RefusalCause::kConflict:
      return absl::StrCat("the series already has another value at ", FormatTime(time));
    case RefusalCause::kTooOld:
      if (millis <= 0) return absl::StrCat("timestamp ", millis, " is not after 1970");
      if (time < kLooksLikeSecondsBefore) {
        return absl::StrCat("timestamp ", millis, " looks like seconds; milliseconds are expected");
      }
      return absl::StrCat(FormatTime(time), " is older than --retention");
    case RefusalCause::kTooNew:
      if (millis > kLooksLikeMicrosAbove) {
        return absl::StrCat("timestamp ", millis,
                            " looks like micro- or nanoseconds; milliseconds are expected");
      }
      return absl::StrCat(FormatTime(time),
                          " is more than 10 minutes ahead of this machine; check both clocks");
    case RefusalCause::kSeriesLimit:
      break;
  }
  return "the series would exceed --max-series active series";
}

std::vector<absl::StatusOr<WriteResult>> SampleSink::WriteAll(std::span<const Request> requests) {
  std::vector<absl::StatusOr<WriteResult>> results;
  results.reserve(requests.size());
  for (const auto& [batch, origin] : requests) results.push_back(Write(batch, origin));
  return results;
}

}  // namespace gapless
